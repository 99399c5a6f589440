# The manual's blocks that need a whole clone, "make install" or a compiler.
step conda mpi4py mpi4py=4.1 mpich=5.0 numpy
step debian gcc gfortran make git mpich libmpich-dev
step go test -tags installed -count 1 -run Installed ./docs
