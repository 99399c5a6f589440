package params

import (
	"errors"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

func TestVariablesAreWarnedOfOnce(t *testing.T) {
	for entry, want := range map[string]string{
		"SLUICE_BUGDET=1":                             "the nearest is SLUICE_BUDGET",
		"sluice_spin=1us":                             "the nearest is SLUICE_SPIN",
		"SLUICE_EAGER=1":                              "the nearest is SLUICE_EAGER_LIMIT",
		"SLUICE_EAGER_THRESHOLD=1":                    "the nearest is SLUICE_EAGER_LIMIT",
		"SLUICE_EAGER_LIMIT=100KiB":                   "acts as 32KiB, half of the smallest ring; also set SLUICE_INBOX_SIZE=256KiB",
		"OMPI_MCA_btl_vader_eager_limit=4096":         "would be SLUICE_EAGER_LIMIT=4KiB",
		"MV2_IBA_EAGER_THRESHOLD=128K":                "would be SLUICE_EAGER_LIMIT=128KiB SLUICE_INBOX_SIZE=256KiB",
		"VIADEV_SMP_EAGERSIZE=8":                      "would be SLUICE_EAGER_LIMIT=8KiB",
		"UCX_RNDV_THRESH=auto":                        "the equivalent is SLUICE_EAGER_LIMIT",
		"MPICH_ASYNC_PROGRESS=1":                      "at no cost when idle",
		"MVP_ALLTOALL_INTRA_ALGORITHM=pairwise":       "would be SLUICE_ALGORITHMS=alltoall=pairwise",
		"I_MPI_ADJUST_ALLTOALL=1":                     "would be SLUICE_ALGORITHMS=alltoall=bruck",
		"OMPI_MCA_btl_tcp_if_include=ib0,10.0.0.0/8":  "would be SLUICE_INTERFACES=ib0,10.0.0.0/8",
		"OMPI_MCA_btl_tcp_if_exclude=docker0":         "that it may use",
		"OMPI_MCA_btl_vader_single_copy_mechanism=no": "SLUICE_COPY forces one",
	} {
		environ := []string{entry, "PATH=/bin", "I_MPI_ROOT=/opt", "OMPI_MCA_orte_launch=1", "btl=self"}
		l, err := Load(environ, nil)
		if err != nil || len(l.Warnings) != 1 || !strings.HasSuffix(l.Warnings[0], want) {
			t.Errorf("%s: got %+v, %v; want %s", entry, l, err, want)
			continue
		}
		if rank, err := Load(append(environ, l.Handover()...), nil); err != nil || rank.Warnings != nil {
			t.Errorf("%s: a rank gets %+v, %v", entry, rank, err)
		}
	}
}

func TestAnotherLibrarysFile(t *testing.T) {
	l, err := loadText(t, "# mine\nbtl_sm_free_list_max = 256\ncoll = ^hcoll\n--mca btl_sm_max_send_size 8192 -x MV2_VBUF_POOL_SIZE=64\n")
	wants := []string{`:2: btl_sm_free_list_max is for Open MPI.*SLUICE_BUDGET`, `:3: "coll" is not a setting`, `:4: .*SLUICE_CHUNK_SIZE`, `:4: .*MVAPICH.*SLUICE_BUDGET`}
	if err != nil || len(l.Warnings) != len(wants) {
		t.Fatalf("got %+v, %v", l, err)
	}
	for i, want := range wants {
		if !regexp.MustCompile(want).MatchString(l.Warnings[i]) {
			t.Errorf("%q does not match %s", l.Warnings[i], want)
		}
	}
}

func TestTopicsAreReachableAndNameRealSettings(t *testing.T) {
	for _, topic := range Topics() {
		for _, name := range regexp.MustCompile(`SLUICE_[A-Z_]+`).FindAllString(topic.Advice, -1) {
			if _, known := Lookup(name); !known {
				t.Errorf("%s: %s is no setting", topic.Title, name)
			}
		}
		for pattern := range strings.FieldsSeq(topic.Names) {
			_, err := path.Match(pattern, "")
			if found, _ := topicOf(strings.ReplaceAll(pattern, "*", "x")); err != nil || found.Title != topic.Title {
				t.Errorf("%s falls under %q, not %q (%v)", pattern, found.Title, topic.Title, err)
			}
		}
	}
}

func TestAgreement(t *testing.T) {
	agreed := func(environ ...string) string {
		s, err := FromEnviron(environ)
		if err != nil {
			t.Fatal(err)
		}
		return Agreed(&s)
	}
	mine := agreed("SLUICE_BUDGET=1MiB", "SLUICE_ALGORITHMS=bcast=binomial,alltoall=bruck", "SLUICE_TRANSPORTS=tcp,shm")
	if err := CheckAgreed(1, mine, 0, agreed("SLUICE_BUDGET=1024k", "SLUICE_ALGORITHMS=Alltoall=bruck, bcast=binomial", "SLUICE_SPIN=0")); err != nil {
		t.Error(err)
	}
	err := CheckAgreed(3, agreed("SLUICE_TRANSPORTS=tcp"), 0, agreed())
	if !errors.Is(err, fault.Setting) || !strings.Contains(err.Error(), "rank 3 has SLUICE_TRANSPORTS=tcp, but rank 0 has SLUICE_TRANSPORTS=shm,tcp;") {
		t.Errorf("got %v", err)
	}
}

func TestQuietSilencesOtherLibrariesVariablesAlone(t *testing.T) {
	environ := []string{"MPIR_CVAR_ASYNC_PROGRESS=1", "SLUICE_BUDGIT=1MiB"}
	for quiet, want := range map[string]int{"SLUICE_QUIET=0": 2, "SLUICE_QUIET=1": 1} {
		loaded, err := Load(environ, []string{quiet})
		if err != nil {
			t.Fatal(err)
		}
		if got := loaded.Warnings; len(got) != want || !strings.Contains(got[want-1], "SLUICE_BUDGIT") {
			t.Errorf("with %s the warnings are %q, want %d that end with the misspelling", quiet, got, want)
		}
	}
}
