package params

import (
	"errors"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// FuzzVariable checks that a value is refused as a setting or reaches the ranks unchanged, and that what is
// offered in place of another library's variable is accepted.
func FuzzVariable(f *testing.F) {
	for _, d := range Declarations() {
		usual := Default()
		f.Add(d.Name, d.Spell(&usual))
	}
	for name, value := range map[string]string{
		"OMPI_MCA_btl_vader_eager_limit": "4096", "VIADEV_SMP_EAGERSIZE": "8", "I_MPI_ADJUST_ALLTOALL": "3",
		"OMPI_MCA_btl_tcp_if_include": "eth0,10.0.0.0/8", "SLUICE_EAGER_LIMT": "1", "SLUICE_ALGORITHMS": "alltoall=bruck",
	} {
		f.Add(name, value)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		if strings.Contains(strings.ToUpper(name), paramfileName) || strings.Contains(name+value, "\x00") {
			return // one would open a file, and no environment has the other
		}
		if _, offered, found := strings.Cut(PeerLine(name, value), "; your value would be "); found && isName(name) {
			if l, err := Load(strings.Fields(offered), nil); err != nil || l.Warnings != nil {
				t.Fatalf("%s is offered, and gives %+v, %v", offered, l, err)
			}
		}
		environ := []string{name + "=" + value}
		l, err := Load(environ, nil)
		if err != nil {
			if !errors.Is(err, fault.Setting) {
				t.Fatalf("an error without its class: %v", err)
			}
			return
		}
		if rank, err := Load(append(environ, l.Handover()...), nil); err != nil || rank.Settings != l.Settings {
			t.Fatalf("a rank gets %+v, %v; want %+v", rank, err, l.Settings)
		}
	})
}
