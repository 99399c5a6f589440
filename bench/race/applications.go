package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice-mpi/sluice/bench/internal/build"
)

// An application was built by others, against MPICH. Its inputs are in the folder of bench/apps that has its name.
type application struct {
	title string

	// prepare installs the application, readies a copy of its inputs, and returns the command of one rank.
	prepare func(b *build.Builder, folder string, ranks int) []string

	// These match lines of its output. The clock runs from start to the last result, which leaves out launching.
	ranks, start, result *regexp.Regexp

	// These peers abort as it ends, after it has printed its result.
	abortsOn []string
}

var (
	ranksLine = regexp.MustCompile(`^ranks (\d+)`)
	totalLine = regexp.MustCompile(`^total +(\S+)`)
)

var applications = map[string]*application{
	"openfoam": {title: "OpenFOAM", prepare: prepareOpenFOAM, ranks: regexp.MustCompile(`^nProcs *: (\d+)`),
		start: regexp.MustCompile(`^Starting time loop`), result: regexp.MustCompile(`^Courant Number .* max: (\S+)`)},
	"meep": {title: "Meep", prepare: prepareMeep, ranks: ranksLine, start: ranksLine, result: totalLine},
	"coarray": {title: "OpenCoarrays", prepare: prepareCoarray, ranks: ranksLine, start: ranksLine, result: totalLine,
		abortsOn: []string{"mpich", "mvapich"}}, // it frees a communicator that has unmatched messages
}

func prepareOpenFOAM(b *build.Builder, folder string, ranks int) []string {
	prefix := b.Conda("app-openfoam", "bin/icoFoam", "openfoam=2412", "mpich")
	b.Link("mpich-3.3", prefix+"/lib/sys-mpich") // the package's RPATH has this name for the folder of its MPI layer
	env := []string{"env", "-C", folder, "WM_PROJECT_DIR=" + prefix, "RANKS=" + strconv.Itoa(ranks)}
	b.Step(slices.Concat(env, []string{prefix + "/bin/blockMesh"})...)
	b.Step(slices.Concat(env, []string{prefix + "/bin/decomposePar"})...)
	return slices.Concat(env, []string{prefix + "/bin/icoFoam", "-parallel"})
}

func prepareMeep(b *build.Builder, folder string, _ int) []string {
	prefix := b.Conda("app-meep", "lib/libmeep.so", "pymeep=1.34=mpi_mpich*")
	b.Step("g++", "-O2", "-I", prefix+"/include", folder+"/crystal.cpp", "-o", folder+"/crystal",
		"-L", prefix+"/lib", "-lmeep", "-Wl,--disable-new-dtags", "-Xlinker", "-rpath="+prefix+"/lib")
	return []string{"./crystal"}
}

func prepareCoarray(b *build.Builder, folder string, _ int) []string {
	if b.Err != nil {
		return nil
	}
	if b.Step("gfortran", "-O2", "-fcoarray=lib", folder+"/wave.f90", "-o", folder+"/wave", "-lcaf_mpich"); b.Err != nil {
		b.Err = fmt.Errorf("this needs Debian's gfortran and libcoarrays-mpich-dev: %w", b.Err)
	}
	return []string{"./wave"}
}

func (r *race) prepareApplication(b *build.Builder, app *application, who, work string) []string {
	folder := filepath.Join(work, fmt.Sprintf("%s-%s-%d", r.program, who, r.ranks))
	b.Err = os.CopyFS(folder, os.DirFS(filepath.Join("bench", "apps", r.program)))
	rank := app.prepare(b, folder, r.ranks)
	if who != "c" {
		// Only a preloaded library comes before the one in the application's RPATH. LD_PRELOAD cannot hold
		// a space, so it names the libraries through links. MPICH comes second, for the MPIX_ symbols that Intel MPI lacks.
		b.Link(b.Installed(who), folder+"/"+who)
		b.Link(b.Installed("mpich"), folder+"/mpich")
		rank = slices.Concat([]string{"env", "LD_PRELOAD=./" + who + "/lib/libmpi.so.12:./mpich/lib/libmpi.so.12"}, rank)
	}
	return slices.Concat([]string{"env", "-C", folder, "OMP_NUM_THREADS=1", "OPENBLAS_NUM_THREADS=1"}, r.launcher(b, who, work), rank)
}

// read returns the time that a run's steps took, and their result.
func (app *application) read(output *transcript, ranks int) (seconds, result float64, err error) {
	var start, end *line
	var size, number string
	for _, l := range output.lines {
		if m := app.ranks.FindStringSubmatch(l.text); m != nil {
			size = m[1]
		}
		if start == nil && app.start.MatchString(l.text) {
			start = &l
		} else if m := app.result.FindStringSubmatch(l.text); m != nil && start != nil {
			end, number = &l, m[1]
		}
	}
	switch {
	case end == nil:
		return 0, 0, fmt.Errorf("it printed no result:\n%s", output)
	case size != strconv.Itoa(ranks): // on a library that does not know the launcher, each rank runs alone
		return 0, 0, fmt.Errorf("it ran on %q ranks, not on %d", size, ranks)
	case !end.arrived.After(start.arrived):
		return 0, 0, errors.New("its output came all at once, so its steps cannot be timed")
	}
	result, err = strconv.ParseFloat(number, 64)
	return end.arrived.Sub(start.arrived).Seconds(), result, err
}

// tolerance allows for the order in which a library adds the terms of a reduction.
const tolerance = 1e-8

// disagreement returns an error unless every run of an application had the same result.
func (r *results) disagreement() error {
	var first string
	for _, who := range r.contestants {
		for _, result := range r.runs[cell{who, resultFigure}] {
			if first == "" {
				first = who
			}
			want := r.runs[cell{first, resultFigure}][0]
			if same := math.Abs(result-want) <= tolerance*math.Abs(want); !same { // NaN is never the same
				return fmt.Errorf("the results differ: %v on %s, and %v on %s", want, first, result, who)
			}
		}
	}
	return nil
}
