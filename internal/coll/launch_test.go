package coll_test

import (
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
)

func init() {
	convert := func(members []*job.Member, err error) (converted []coll.JobMember, _ error) {
		for _, m := range members {
			converted = append(converted, coll.JobMember{Engine: m.Engine, Abort: m.Abort, Finalize: m.Finalize})
		}
		return converted, err
	}
	coll.Jobs.Local = func(ranks int, s params.Settings) ([]coll.JobMember, error) { return convert(job.Local(ranks, s)) }
	coll.Jobs.Spread = func(hosts []int, s params.Settings) ([]coll.JobMember, error) { return convert(job.Spread(hosts, s)) }
	coll.Jobs.Simulated = func(ranks int, s params.Settings, seed uint64) ([]coll.JobMember, error) {
		return convert(sim.Job(ranks, s, seed))
	}
}
