package install

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A Language is one that has a compiler wrapper.
type Language struct{ compiler, variable, flag string }

// The languages of mpicc, mpicxx and mpifort.
var (
	C       = Language{"cc", "CC", "-cc="}
	CXX     = Language{"c++", "CXX", "-cxx="}
	Fortran = Language{"gfortran", "FC", "-fc="}
)

// Variable names the variable that chooses another compiler.
func (l Language) Variable() string { return "MPICH_" + l.variable }

var errFortranABI = errors.New("-mpi-abi is for C and C++; the Fortran bindings have the MPICH ABI")

// Wrap turns a wrapper's arguments into the compiler's command, or if show is set, into the words that they ask to see.
// It takes the queries of both MPICH and Open MPI, since build systems try them in turn.
func (t Tree) Wrap(language Language, args []string) (words []string, show bool, err error) {
	// CC, CXX and FC themselves often name the wrapper.
	compiler := strings.Fields(cmp.Or(os.Getenv(language.Variable()), os.Getenv("OMPI_"+language.variable)))
	compile, library, query, links := []string{"-I" + t.include()}, "mpi", "", true
	var passed []string
	for _, arg := range args {
		switch name := strings.ReplaceAll(strings.Replace(arg, "--", "-", 1), "_", "-"); name {
		case "-show", "-showme", "-compile-info", "-link-info", "-show-compile-info", "-show-link-info",
			"-showme:command", "-showme:compile", "-showme:link", "-showme:incdirs", "-showme:libdirs", "-showme:libs":
			query = name
		case "-mpi-abi":
			compile, library = append(compile, "-DMPI_ABI"), "mpi_abi"
		case "-c", "-S", "-E", "-M", "-MM", "-fsyntax-only":
			links, passed = false, append(passed, arg)
		default:
			if chosen, found := strings.CutPrefix(arg, language.flag); found {
				compiler = strings.Fields(chosen)
			} else {
				passed = append(passed, arg)
			}
		}
	}
	if len(compiler) == 0 {
		compiler = []string{language.compiler}
	}
	libraries := []string{library}
	if language == Fortran {
		if library != "mpi" {
			return nil, false, errFortranABI
		}
		libraries = []string{"mpifort", library}
		// mpif.h has no interfaces, so gfortran would refuse a file that passes buffers of two types to one call.
		if slices.ContainsFunc(compiler, func(word string) bool { return strings.Contains(filepath.Base(word), "gfortran") }) {
			compile = append(compile, "-fallow-argument-mismatch")
		}
	}
	link := t.linkFlags(libraries)
	switch query {
	case "-showme:command":
		return compiler, true, nil
	case "-showme:compile", "-show-compile-info":
		return compile, true, nil
	case "-showme:link", "-show-link-info":
		return link, true, nil
	case "-showme:incdirs":
		return []string{t.include()}, true, nil
	case "-showme:libdirs":
		return []string{t.lib()}, true, nil
	case "-showme:libs":
		return libraries, true, nil
	case "-compile-info":
		links = false
	case "":
		// With nothing to build, a library would make the compiler try to link.
		links = links && slices.ContainsFunc(passed, func(arg string) bool { return arg != "-v" })
	}
	if !links {
		link = nil
	}
	return slices.Concat(compiler, compile, passed, link), query != "", nil
}

// linkFlags record the library's folder as a RUNPATH, which a launcher can override when the tree has moved.
func (t Tree) linkFlags(libraries []string) []string {
	runpath := []string{"-Wl,-rpath", "-Wl," + t.lib()}
	if strings.Contains(t.lib(), ",") {
		runpath = []string{"-Xlinker", "-rpath", "-Xlinker", t.lib()}
	}
	flags := slices.Concat([]string{"-L" + t.lib()}, runpath, []string{"-Wl,--enable-new-dtags"})
	if len(libraries) > 1 {
		// Only a library that the executable itself names stands in front of sigaction.
		flags = append(flags, "-Wl,--no-as-needed")
	}
	for _, library := range libraries {
		flags = append(flags, "-l"+library)
	}
	return flags
}

// Quote joins words for a shell. It writes -I"a b", the only quoting that CMake's FindMPI reads.
func Quote(words []string) string {
	plain, flag := regexp.MustCompile(`^[\w@%+=:,./-]+$`), regexp.MustCompile(`^(-[IL]|-Wl,)`)
	escape := strings.NewReplacer(`"`, `\"`, `\`, `\\`, "$", `\$`, "`", "\\`")
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plain.MatchString(word) {
			head := flag.FindString(word)
			quoted[i] = head + `"` + escape.Replace(word[len(head):]) + `"`
		}
	}
	return strings.Join(quoted, " ")
}
