// Package clustertest runs Go and C programs on the hosts of a test bed, under every launcher.
// Its tests need root and the build tag "cluster"; .ci/parts/40-cluster.sh installs the rest.
package clustertest
