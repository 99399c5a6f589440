package params

import (
	"strconv"
	"strings"
)

// Topics lists the settings of other libraries that have an answer. The first topic that has a name takes it.
// Open MPI's are in lower case, without OMPI_MCA_.
func Topics() []Topic {
	return []Topic{
		{
			Title:  "The first piece of a long message",
			Advice: "none is needed, since Sluice sends the first piece behind the envelope when that pays; SLUICE_EAGER_LIMIT says which messages are long",
			Names:  "btl_*_rndv_eager_limit",
		},
		{
			Title:  "Eager and rendezvous limits",
			Advice: "the equivalent is SLUICE_EAGER_LIMIT",
			Names: "btl_*_eager_limit MPIR_CVAR_CH3_EAGER_MAX_MSG_SIZE MPIR_CVAR_CH4_EAGER_MAX_MSG_SIZE MPIR_CVAR_CH4_OFI_EAGER_THRESHOLD " +
				"MPIR_CVAR_CH4_OFI_EAGER_MAX_MSG_SIZE MPIR_CVAR_NEMESIS_SHM_*EAGER_MAX_SZ I_MPI_*EAGER_THRESHOLD " +
				"MV2_IBA_EAGER_THRESHOLD MV2_SMP_EAGERSIZE VIADEV_RENDEZVOUS_THRESHOLD VIADEV_SMP_EAGERSIZE UCX_RNDV_THRESH",
			carry: carryEagerLimit,
		},
		{
			Title:  "Pools of buffers",
			Advice: "Sluice has no pools to size; SLUICE_BUDGET bounds the messages that a rank holds, and memory goes back after a burst",
			Names: "*_free_list_* btl_*_receive_queues MPIR_CVAR_CH4_*PACK_BUFFER* MPIR_CVAR_CH4_OFI_MULTIRECV_BUFFER_SIZE I_MPI_DAPL_BUFFER_* " +
				"MV2_VBUF_* MV2_*PREPOST_DEPTH MV2_*SRQ_SIZE VIADEV_VBUF_* VIADEV_*PREPOST_DEPTH VIADEV_SRQ_SIZE UCX_*_MAX_BUFS",
		},
		{
			Title:  "Buffers for each peer",
			Advice: "SLUICE_LANES busy peers on a host get a ring of SLUICE_LANE_SIZE each, and no memory is set aside for the others",
			Names:  "btl_*_fbox_* MV2_USE_RDMA_FAST_PATH VIADEV_NUM_RDMA_BUFFER VIADEV_ADAPTIVE_RDMA_LIMIT",
		},
		{
			Title:  "Queues in shared memory",
			Advice: "the equivalents are SLUICE_INBOX_SIZE and SLUICE_LANE_SIZE for short messages, and SLUICE_STAGING_SIZE for long ones",
			Names: "btl_*_segment_size MPIR_CVAR_CH4_*SHM_POSIX_*CELL* I_MPI_SHM_CELL_* MV2_SMP_QUEUE_LENGTH MV2_SMP_NUM_SEND_BUFFER " +
				"VIADEV_SMPI_LENGTH_QUEUE VIADEV_SMP_NUM_SEND_BUFFER UCX_*_FIFO_*SIZE",
		},
		{
			Title:  "Fragment size",
			Advice: "the equivalent is SLUICE_CHUNK_SIZE",
			Names: "btl_*_max_send_size btl_*_rdma_pipeline_* MPIR_CVAR_CH4_OFI_PIPELINE_CHUNK_SZ MPIR_CVAR_CH4_XPMEM_COOP_COPY_CHUNK_SIZE " +
				"MV2_SMP_SEND_BUF_SIZE UCX_RNDV_FRAG_SIZE UCX_*SEG_SIZE",
		},
		{
			Title:  "Single-copy method",
			Advice: "none is needed, since Sluice times each method and does without cross-memory attach where it is denied; SLUICE_COPY forces one",
			Names: "btl_*_single_copy_mechanism smsc smsc_* MPIR_CVAR_CH4_*CMA_* MPIR_CVAR_CH4_*XPMEM_* I_MPI_SHM_CMA* " +
				"MV2_SMP_USE_CMA MV2_SMP_USE_LIMIC2 MV2_SMP_CMA_MAX_SIZE",
		},
		{
			Title:  "Background progress",
			Advice: "none is needed, since Sluice always moves messages in the background, at no cost when idle",
			Names:  "btl_*_progress_thread btl_ofi_progress_* MPIR_CVAR_ASYNC_PROGRESS* I_MPI_ASYNC_PROGRESS*",
		},
		{
			Title:  "Polling and yielding",
			Advice: "the equivalent is SLUICE_SPIN, and ranks that outnumber the cores yield without being told",
			Names:  "mpi_yield_when_idle MPIR_CVAR_POLLS_BEFORE_YIELD I_MPI_WAIT_MODE I_MPI_SPIN_COUNT I_MPI_THREAD_YIELD MV2_USE_BLOCKING",
		},
		{
			Title:  "Alltoall",
			Advice: "none is needed, since a cost model chooses and the network is paced under every algorithm; SLUICE_ALGORITHMS forces one",
			Names:  "coll_tuned_alltoall* MPIR_CVAR_ALLTOALL* I_MPI_ADJUST_ALLTOALL* MV2_ALLTOALL_* MV2_USE_XOR_ALLTOALL",
			carry:  carryAlltoall,
		},
		{
			Title:  "Other collectives",
			Advice: "none is needed, since a cost model chooses the algorithms; SLUICE_ALGORITHMS forces them",
			Names:  "coll_tuned_* MPIR_CVAR_*_INTRA_ALGORITHM I_MPI_ADJUST_*",
		},
		{
			Title:  "Interfaces",
			Advice: "Sluice finds a route between hosts itself; SLUICE_INTERFACES lists the interfaces that it may use",
			Names: "btl_*_if_include btl_*_if_exclude oob_tcp_if_* MPIR_CVAR_*NETWORK_IFACE HYDRA_IFACE " +
				"I_MPI_HYDRA_IFACE I_MPI_TCP_NETMASK UCX_NET_DEVICES",
			carry: carryInterfaces,
		},
		{
			Title:  "Socket buffers",
			Advice: "none is needed; SLUICE_WINDOW bounds the bytes that are on the network",
			Names:  "btl_tcp_sndbuf btl_tcp_rcvbuf I_MPI_TCP_BUFFER_SIZE",
		},
		{
			Title:  "Transports",
			Advice: "the equivalent is SLUICE_TRANSPORTS",
			Names:  "btl pml mtl MPIR_CVAR_NOLOCAL I_MPI_FABRICS MV2_USE_SHARED_MEM VIADEV_USE_SHARED_MEM UCX_TLS",
		},
	}
}

func carryEagerLimit(name, value string) string {
	if name == "VIADEV_SMP_EAGERSIZE" {
		value += "KiB"
	}
	limit, err := ParseSize(value)
	if err != nil || limit > largestRing/2 {
		return ""
	}
	return strings.Join(ForEagerLimit(limit), " ")
}

func carryAlltoall(name, value string) string {
	algorithm := map[string]string{
		"COLL_TUNED_ALLTOALL_ALGORITHM=2": "pairwise", "COLL_TUNED_ALLTOALL_ALGORITHM=3": "bruck",
		"COLL_TUNED_ALLTOALL_ALGORITHM=pairwise": "pairwise", "COLL_TUNED_ALLTOALL_ALGORITHM=modified_bruck": "bruck",
		"I_MPI_ADJUST_ALLTOALL=3": "pairwise", "I_MPI_ADJUST_ALLTOALL=1": "bruck",
		"MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM=pairwise": "pairwise", "MPIR_CVAR_ALLTOALL_INTRA_ALGORITHM=brucks": "bruck",
	}[name+"="+strings.ToLower(value)]
	if algorithm == "" {
		return ""
	}
	return "SLUICE_ALGORITHMS=alltoall=" + algorithm
}

func carryInterfaces(name, value string) string {
	isList := name == "BTL_TCP_IF_INCLUDE" || strings.HasSuffix(name, "_IFACE")
	if !isList || value == "" || checkInterfaces(value) != nil || strconv.Quote(value) != `"`+value+`"` {
		return ""
	}
	return "SLUICE_INTERFACES=" + strings.Join(Words(value), ",")
}
