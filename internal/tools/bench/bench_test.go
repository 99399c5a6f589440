package bench

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

func TestEveryTestGivesItsTable(t *testing.T) {
	var tables []*Table
	o := Options{Tests: Tests(), Least: 4, Most: 24, Rounds: 1, Sample: time.Microsecond, Cache: params.KiB}
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		return Run(world, o, func(table *Table) error { tables = append(tables, table); return nil })
	})
	if len(tables) != len(o.Tests) {
		t.Fatalf("%d tables for %d tests", len(tables), len(o.Tests))
	}
	figures, records := 0, new(strings.Builder)
	records.WriteString(CSVHeader)
	for _, table := range tables {
		var text strings.Builder
		if err := errors.Join(table.WriteText(&text, nil), table.WriteCSV(records)); err != nil {
			t.Fatal(err)
		}
		figures += len(table.Sizes) * len(table.Columns)
		layout := `\A# Sluice MPI .*\n# Size  .*\n((4|8|16|24)( +\d+\.\d\d)+\n){3,4}\n\z`
		if table.Name == "barrier" {
			layout = `\A# Sluice MPI .*\n# +Avg Latency\(us\)\n +\d+\.\d\d\n\n\z`
		}
		if !regexp.MustCompile(layout).MatchString(text.String()) {
			t.Errorf("the table is\n%s", &text)
		}
	}
	if read, err := csv.NewReader(strings.NewReader(records.String())).ReadAll(); err != nil || len(read) != 1+figures {
		t.Errorf("%d records, %v; want a header and %d", len(read), err, figures)
	}
	var picture struct {
		Panels []struct{} `xml:"svg"`
	}
	drawn, err := Plot(tables)
	if err = errors.Join(err, xml.Unmarshal(drawn, &picture)); err != nil || len(picture.Panels) != len(tables)-len(Collectives())+1 {
		t.Errorf("%d panels, %v", len(picture.Panels), err)
	}
}

func TestWrongBytesAreNoticed(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		p := newPair(world, 600)
		p.out[599] += byte(world.Rank())
		if err := p.verify(599); err != nil {
			return err
		}
		if err := p.verify(600); !errors.Is(err, errWrongBytes) {
			t.Errorf("got %v", err)
		}
		return nil
	})
}

func TestDropsAndTheirCauses(t *testing.T) {
	column := func(noise float64, figures ...float64) (samples [][]float64) {
		for _, f := range figures {
			samples = append(samples, []float64{f - noise, f - noise, f, f + noise, f + noise})
		}
		return samples
	}
	settings := params.Default()
	for want, c := range map[string]struct{ message, memory [][]float64 }{
		`^Bandwidth drops by 50% at 32KiB, from 10000 MB/s at 16KiB.* does not explain it.*SLUICE_EAGER_LIMIT.$`: {
			column(1, 8000, 10000, 5000, 6000), column(1, 40000, 40000, 40000, 40000),
		},
		`^Bandwidth drops by 20% at 64KiB, from 10000 MB/s at 16KiB.* explains it: a plain copy goes from 40000 to 20000 MB/s.$`: {
			column(1, 8000, 10000, 9000, 8000), column(1, 40000, 40000, 30000, 20000),
		},
		`^Bandwidth drops by 50% at 64KiB.* does not explain it: [^;]*$`: { // a slow network
			column(1, 100, 100, 100, 50), column(1, 40000, 40000, 40000, 10000),
		},
		`^$`: {column(2000, 8000, 10000, 7000, 9000), column(1, 40000, 40000, 40000, 40000)},
	} {
		table := Table{Sizes: []int{8192, 16384, 32768, 65536}, Columns: []Column{{samples: c.message, reference: 1}, {samples: c.memory}}}
		if got := strings.Join(table.Drops(&settings), "\n"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
