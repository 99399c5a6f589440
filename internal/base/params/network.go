package params

import (
	"net/netip"
	"slices"
	"strings"
)

// Words splits a setting that is a list, at its commas.
func Words(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// Uses reports whether SLUICE_TRANSPORTS names a transport.
func (s *Settings) Uses(transport string) bool {
	return slices.Contains(Words(s.Transports), transport)
}

func transports(name string, field func(*Settings) *string, help string) Declaration {
	d := Declaration{Name: name, Type: Text, Default: "shm,tcp", Allowed: "shm, tcp or ofi, or shm with one of the other two", Help: help}
	return declare(d, field, func(text string) (string, error) {
		words := Words(strings.ToLower(text))
		if i := slices.Index(words, "shm"); i > 0 {
			words[0], words[i] = words[i], words[0]
		}
		text = strings.Join(words, ",")
		if !slices.Contains([]string{"shm", "tcp", "ofi", "shm,tcp", "shm,ofi"}, text) {
			return "", problem("not a set of transports")
		}
		return text, nil
	})
}

const interfacesAllowed = "names of interfaces and CIDR ranges, with commas between"

func checkInterfaces(list string) error {
	for _, word := range Words(list) {
		if _, err := netip.ParsePrefix(word); err != nil && strings.Contains(word, "/") {
			return problem(word + " is not a CIDR range, such as 10.1.0.0/16")
		}
	}
	return nil
}
