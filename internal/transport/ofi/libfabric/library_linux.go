package libfabric

import (
	"fmt"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/dynlib"
	"github.com/sluice-mpi/sluice/internal/transport/ofi"
)

func init() { ofi.OpenEndpoint = open }

type library struct {
	version    func() uint32
	getInfo    func(version uint32, node, service *byte, flags uint64, hints *info, list **info) int32
	copyInfo   func(*info) *info
	freeInfo   func(*info)
	openFabric func(attributes *fabricAttributes, fabric **object, context uintptr) int32
	explain    func(code int32) string
}

var load = sync.OnceValues(func() (*library, error) {
	l := &library{}
	err := dynlib.Load(libraryName, dynlib.Functions{
		"fi_version": &l.version, "fi_getinfo": &l.getInfo, "fi_dupinfo": &l.copyInfo, "fi_freeinfo": &l.freeInfo,
		"fi_fabric": &l.openFabric, "fi_strerror": &l.explain,
	})
	if err != nil {
		return nil, fmt.Errorf("%w; install libfabric (Debian's libfabric1), or add its folder to LD_LIBRARY_PATH", err)
	}
	if l.version() < apiVersion {
		return nil, fmt.Errorf("%s is version %s; install 1.17 or later", libraryName, l.release())
	}
	return l, nil
})

func (l *library) release() string { return fmt.Sprintf("%d.%d", l.version()>>16, l.version()&0xffff) }

// configure comes before the first fi_getinfo, which reads the environment. There is no other way to say these.
func configure(ranks int) {
	// The cache keeps a registration after it is closed, and does not see Go give pages back to the system.
	_ = os.Setenv("FI_MR_CACHE_MAX_COUNT", "0")
	for name, value := range map[string]string{
		// Without a shared queue, RxM posts buffers for each peer.
		"FI_OFI_RXM_USE_SRX": "1", "FI_OFI_RXM_MSG_RX_SIZE": "128",
		// Over tcp, RxM's own protocol adds only pools of buffers, which it never frees.
		"FI_OFI_RXM_ENABLE_PASSTHRU": "1",
		// RxM sizes a completion queue by this.
		"FI_UNIVERSE_SIZE": strconv.Itoa(ranks),
		// In microseconds. A rank cannot sleep while a connection waits to be accepted.
		"FI_OFI_RXM_CM_PROGRESS_INTERVAL": "1000",
		// For ever. Otherwise these abort the process after 10 s, even if the peer is only stopped.
		"PSM2_CONNECT_TIMEOUT": "0", "PSM3_CONNECT_TIMEOUT": "0",
	} {
		if os.Getenv(name) == "" {
			_ = os.Setenv(name, value)
		}
	}
}

// check turns the result of a call into an error.
func (l *library) check(function string, result int32) error {
	switch code := unix.Errno(-result); {
	case result >= 0:
		return nil
	case code == unix.EAGAIN:
		return ofi.ErrBusy
	case code == unix.ENOMEM || code == unix.EPERM:
		return fmt.Errorf("%s: %s%s", function, l.explain(-result), lockedMemoryAdvice())
	}
	return fmt.Errorf("%s: %s", function, l.explain(-result))
}

func lockedMemoryAdvice() string {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return ""
	}
	return fmt.Sprintf("; locked memory is limited to %d KiB, so raise that with \"ulimit -l unlimited\", "+
		"or with memlock in /etc/security/limits.conf or LimitMEMLOCK for the daemon that starts ranks", limit.Cur>>10)
}
