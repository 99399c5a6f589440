package coll

// A kind is one of MPI's collectives.
type kind uint8

const (
	barrier kind = iota
	bcast
	gather
	gatherv
	scatter
	scatterv
	allgather
	allgatherv
	alltoall
	alltoallv
	reduce
	allreduce
	reduceScatter
	reduceScatterBlock
	scan
	exscan
	neighborAllgather
	neighborAllgatherv
	neighborAlltoall
	neighborAlltoallv
	kindCount
)

var kinds = [kindCount]struct {
	name    string
	family  string // its name in SLUICE_ALGORITHMS
	regular bool   // Call.bytes, the root and the element size settle the schedule
}{
	barrier:            {"Barrier", "barrier", true},
	bcast:              {"Bcast", "bcast", true},
	gather:             {"Gather", "gather", true},
	gatherv:            {"Gatherv", "gather", false},
	scatter:            {"Scatter", "scatter", true},
	scatterv:           {"Scatterv", "scatter", false},
	allgather:          {"Allgather", "allgather", true},
	allgatherv:         {"Allgatherv", "allgather", false},
	alltoall:           {"Alltoall", "alltoall", true},
	alltoallv:          {"Alltoallv", "alltoall", false},
	reduce:             {"Reduce", "reduce", true},
	allreduce:          {"Allreduce", "allreduce", true},
	reduceScatter:      {"ReduceScatter", "reduce_scatter", false},
	reduceScatterBlock: {"ReduceScatterBlock", "reduce_scatter", true},
	scan:               {"Scan", "scan", true},
	exscan:             {"Exscan", "scan", true},
	neighborAllgather:  {name: "NeighborAllgather"},
	neighborAllgatherv: {name: "NeighborAllgatherv"},
	neighborAlltoall:   {name: "NeighborAlltoall"},
	neighborAlltoallv:  {name: "NeighborAlltoallv"},
}

func (k kind) String() string { return kinds[k].name }

func (k kind) rooted() bool   { return k >= bcast && k <= scatterv || k == reduce }
func (k kind) reduces() bool  { return k >= reduce && k <= exscan }
func (k kind) scatters() bool { return k == reduceScatter || k == reduceScatterBlock }
func (k kind) scans() bool    { return k == scan || k == exscan }
func (k kind) neighbor() bool { return k >= neighborAllgather }

// algorithms lists those that serve each kind on an intracommunicator. The first takes any call.
var algorithms = [kindCount][]*algorithm{
	barrier:            {&dissemination, &binomialBarrier, &sharedBarrier, &hostBarrier},
	bcast:              {&binomialBcast, &pipeline, &sharedBcast, &hostBinomialBcast, &hostPipeline, &hostChain},
	gather:             {&linear, &binomialGather, &sharedGather, &hostLinearGather, &hostBinomialGather},
	gatherv:            {&linear, &sharedGather},
	scatter:            {&linear, &binomialScatter, &sharedScatter, &attach, &hostLinearScatter, &hostBinomialScatter},
	scatterv:           {&linear, &sharedScatter},
	allgather:          {&ring, &bruckAllgather, &sharedAllgather, &streamedExchange, &hostAllgather},
	allgatherv:         {&ring, &bruckAllgather, &sharedAllgather, &streamedExchange, &hostAllgather},
	alltoall:           {&pairwiseAlltoall, &bruckAlltoall, &sharedAlltoall, &attach, &streamedExchange, &hostAlltoall},
	alltoallv:          {&pairwiseAlltoall, &sharedAlltoallv, &streamedExchange},
	reduce:             {&binomialReduce, &halving, &sharedReduce, &combining, &sliced, &streamedReduce, &hostBinomialReduce, &hostPairwiseReduce},
	allreduce:          {&doubling, &binomialReduce, &halving, &sharedReduce, &elected, &combining, &sliced, &hostDoubling, &hostPairwiseReduce},
	reduceScatter:      {&doubling, &pairwiseReduceScatter, &sharedReduce, &elected, &combining, &sliced, &streamedExchange, &hostDoubling, &hostPairwiseReduce},
	reduceScatterBlock: {&doubling, &pairwiseReduceScatter, &sharedReduce, &elected, &combining, &sliced, &streamedExchange, &hostDoubling, &hostPairwiseReduce},
	scan:               {&doublingScan, &sharedReduce, &elected},
	exscan:             {&doublingScan, &sharedReduce, &elected},
	neighborAllgather:  {&neighborExchange},
	neighborAllgatherv: {&neighborExchange},
	neighborAlltoall:   {&neighborExchange},
	neighborAlltoallv:  {&neighborExchange},
}
