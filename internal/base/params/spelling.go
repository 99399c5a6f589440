package params

import (
	"fmt"
	"strings"
)

// slips is how many wrong letters still make a name a misspelling.
const slips = 2

// strangerLine returns the warning for a variable that is no setting, or "" if it deserves none.
func strangerLine(a Assignment) string {
	if hasPrefixFold(a.Name, prefix) {
		name, _ := Nearest(a.Name)
		return fmt.Sprintf("%s is not a setting, and is ignored; the nearest is %s", a.Name, name)
	}
	// Clusters and launchers set many variables of other libraries, which are not the user's concern.
	if _, known := topicOf(a.Name); known || a.Origin == FromCommandLine {
		return PeerLine(a.Name, a.Value)
	}
	return ""
}

// Nearest returns the setting whose name is most like name, and whether name is only a slip away from it.
// The prefix and letter case do not matter, and a name that was cut short is near the whole one.
func Nearest(name string) (nearest string, isSlip bool) {
	const longest = 64 // bounds the time
	name = strings.ToUpper(name[:min(len(name), longest)])
	bare := strings.TrimPrefix(name, prefix)
	least := longest + 1
	for _, d := range declarations() {
		theirs := strings.TrimPrefix(d.Name, prefix)
		distance := min(editDistance(name, d.Name), editDistance(bare, theirs))
		if len(bare) > slips && (strings.Contains(theirs, bare) || strings.Contains(bare, theirs)) {
			distance = min(distance, slips+1)
		}
		if distance < least {
			nearest, least = d.Name, distance
		}
	}
	return nearest, least <= min(slips, len(bare)/4)
}

// editDistance is Levenshtein's.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
