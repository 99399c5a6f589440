package params

import (
	"fmt"
	"path"
	"strings"
)

// mcaPrefix turns one of Open MPI's parameters into a variable.
const mcaPrefix = "OMPI_MCA_"

// A Topic is a matter that other MPI libraries have settings for.
type Topic struct {
	Title  string
	Advice string // our equivalent, or why none is needed
	Names  string // with spaces between; * stands for any letters
	// carry, if not nil, puts a value of theirs in our words, or returns "". It is given the canonical name.
	carry func(name, value string) string
}

// PeerLine returns a sentence that gives our equivalent for a setting of another MPI library, or why none is needed.
// name is a variable, or a parameter as --mca takes it.
func PeerLine(name, value string) string {
	topic, known := topicOf(name)
	library := libraryOf(name)
	if library == "" && known {
		library = "Open MPI"
	}
	switch {
	case library == "":
		return fmt.Sprintf(`%.*q is not a setting of Sluice, and is ignored; "sluice params" lists them`, longestQuote, name)
	case !known:
		return fmt.Sprintf(`%.*q is for %s, and is ignored; "sluice params" lists Sluice's settings`, longestQuote, name, library)
	}
	line := fmt.Sprintf("%s is for %s, and is ignored: %s", name, library, topic.Advice)
	if topic.carry != nil {
		if ours := topic.carry(canonical(name), strings.TrimSpace(value)); ours != "" {
			line += "; your value would be " + ours
		}
	}
	return line
}

// libraryOf returns the library that a variable belongs to, or "".
func libraryOf(name string) string {
	for _, library := range [...]struct{ prefix, name string }{
		{mcaPrefix, "Open MPI"}, {"MPIR_CVAR_", "MPICH"}, {"MPICH_", "MPICH"}, {"I_MPI_", "Intel MPI"},
		{"MVP_", "MVAPICH"}, {"MV2_", "MVAPICH"}, {"VIADEV_", "MVAPICH"}, {"UCX_", "UCX"}, {"HYDRA_", "MPICH"},
	} {
		if hasPrefixFold(name, library.prefix) {
			return library.name
		}
	}
	return ""
}

// canonical returns a name as Topics has it, in upper case. MPICH takes two prefixes, and MVAPICH 4 adds a third.
func canonical(name string) string {
	name = strings.TrimPrefix(strings.ToUpper(name), mcaPrefix)
	for _, synonym := range [...]string{"MPICH_", "MVP_"} {
		if rest, found := strings.CutPrefix(name, synonym); found {
			return "MPIR_CVAR_" + rest
		}
	}
	return name
}

func topicOf(name string) (Topic, bool) {
	if !isName(name) {
		return Topic{}, false
	}
	name = canonical(name)
	for _, topic := range Topics() {
		for pattern := range strings.FieldsSeq(topic.Names) {
			if matches, _ := path.Match(strings.ToUpper(pattern), name); matches { // only a bad pattern is an error
				return topic, true
			}
		}
	}
	return Topic{}, false
}
