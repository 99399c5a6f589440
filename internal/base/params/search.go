package params

import (
	"slices"
	"strings"
)

// Search returns the settings whose name or description has all the words, those that are named so first.
// A setting's whole name finds it alone, and another library's name finds its equivalents.
func Search(words []string) []Declaration {
	if len(words) == 1 {
		if d, known := Lookup(strings.ToUpper(words[0])); known {
			return []Declaration{d}
		}
		if topic, known := topicOf(words[0]); known {
			return slices.DeleteFunc(Declarations(), func(d Declaration) bool { return !strings.Contains(topic.Advice, d.Name) })
		}
	}
	plain := strings.NewReplacer("_", " ", "-", " ")
	hasAll := func(text string) bool {
		text = plain.Replace(strings.ToLower(text))
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, plain.Replace(strings.ToLower(word))) })
	}
	var named, described []Declaration
	for _, d := range Declarations() {
		about := []string{d.Name, d.Help, d.Trades, d.When}
		for _, topic := range Topics() {
			if strings.Contains(topic.Advice, d.Name) {
				about = append(about, topic.Title)
			}
		}
		if hasAll(d.Name) {
			named = append(named, d)
		} else if hasAll(strings.Join(about, " ")) {
			described = append(described, d)
		}
	}
	return append(named, described...)
}

// IsPeers reports whether name is known for a setting of another MPI library.
func IsPeers(name string) bool {
	_, known := topicOf(name)
	return known || libraryOf(name) != ""
}
