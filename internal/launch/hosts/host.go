// Package hosts reads lists of hosts, as other launchers and schedulers write them, and gives each rank a host.
// It looks up no name and contacts nothing.
package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// Limits on one job.
const (
	MaxHosts = 1 << 14
	MaxRanks = 1 << 20
)

// A Host is a machine, and how many ranks it takes.
type Host struct {
	Name string // as first written; an IPv6 address has no brackets
	User string // empty for ssh's choice
	Port int    // of its ssh server; 0 for ssh's choice

	Slots    int
	MaxSlots int  // holds even when oversubscribed; 0 for no limit
	Bare     bool // it was named once with no count, so it has one slot but takes any number of ranks

	Returns []Run // where its list names it again after other hosts; their slots are among Slots
}

// A Run is a stretch of a list that names one host.
type Run struct {
	Position int // among the runs of the list
	Slots    int
}

// Key is the same for two spellings of one name.
func (h Host) Key() string {
	if address, err := netip.ParseAddr(h.Name); err == nil {
		return address.String()
	}
	return strings.ToLower(h.Name)
}

// A list is hosts in the order of their first mention. A repeat adds its slots.
type list struct {
	hosts    []Host
	index    map[string]int
	mentions int
	runs     int
	latest   int // the host of the last run
}

func (l *list) add(h Host) error {
	if l.mentions++; l.mentions > MaxRanks {
		return fmt.Errorf("hosts are named over %d times", MaxRanks)
	}
	i, repeated := l.index[h.Key()]
	if !repeated {
		if len(l.hosts) == MaxHosts {
			return fmt.Errorf("a job has at most %d hosts", MaxHosts)
		}
		if l.index == nil {
			l.index = map[string]int{}
		}
		l.latest, l.runs = len(l.hosts), l.runs+1
		l.index[h.Key()], l.hosts = len(l.hosts), append(l.hosts, h)
		return nil
	}
	old := &l.hosts[i]
	if differ(old.User, h.User) || differ(old.Port, h.Port) {
		return fmt.Errorf("%s was named before with another user or port", h.Name)
	}
	old.User, old.Port, old.Bare = cmp.Or(old.User, h.User), cmp.Or(old.Port, h.Port), false
	if old.MaxSlots != 0 || h.MaxSlots != 0 {
		old.MaxSlots = max(old.MaxSlots, old.Slots) + max(h.MaxSlots, h.Slots)
	}
	if old.Slots += h.Slots; max(old.Slots, old.MaxSlots) > MaxRanks {
		return fmt.Errorf("%s has over %d slots", h.Name, MaxRanks)
	}
	if i != l.latest {
		old.Returns, l.latest, l.runs = append(old.Returns, Run{Position: l.runs}), i, l.runs+1
	}
	if last := len(old.Returns) - 1; last >= 0 {
		old.Returns[last].Slots += h.Slots
	}
	return nil
}

// Unmerged returns a list as it was written, with an entry for each run. A list that has max_slots stays merged.
func Unmerged(merged []Host) []Host {
	runs := len(merged)
	for _, h := range merged {
		if runs += len(h.Returns); h.MaxSlots != 0 {
			return merged
		}
	}
	written, free := make([]Host, runs), 0
	for _, h := range merged {
		for written[free].Name != "" { // what lies before a host's first run belongs to the hosts before it
			free++
		}
		returns := h.Returns
		h.Returns = nil
		written[free] = h
		for _, run := range returns {
			h.Slots, written[free].Slots = run.Slots, written[free].Slots-run.Slots
			written[run.Position] = h
		}
	}
	return written
}

func differ[T comparable](a, b T) bool {
	var unset T
	return a != unset && b != unset && a != b
}

// ParseList reads hosts with commas between them, such as "a:4,user@b,[fd00::3]:2,node[01-16]".
func ParseList(text string) ([]Host, error) {
	var all list
	for _, word := range splitOutsideBrackets(text) {
		named, rest, err := parseWord(word)
		if err == nil && rest != "" {
			err = fmt.Errorf("%q is not of the form NAME or NAME:SLOTS", word)
		}
		for i := 0; err == nil && i < len(named); i++ {
			err = all.add(named[i])
		}
		if err != nil {
			return nil, err
		}
	}
	if len(all.hosts) == 0 {
		return nil, errors.New("no host is named")
	}
	return all.hosts, nil
}

// Neither may start with a dash, which ssh would take for an option.
var (
	validName = regexp.MustCompile(`^\w[\w.-]*$`)
	validUser = regexp.MustCompile(`^\w[\w.@\\-]*$`)
)

const longestName = 255

// parseWord reads [USER@]NAME[:SLOTS[:REST]], in which NAME may hold ranges.
func parseWord(word string) (named []Host, rest string, err error) {
	h, place := Host{Slots: 1, Bare: true}, word
	if at := strings.LastIndexByte(word, '@'); at >= 0 {
		if h.User, place = word[:at], word[at+1:]; !validUser.MatchString(h.User) {
			return nil, "", fmt.Errorf("%.80q is not the name of a user", h.User)
		}
	}
	names, after, err := parseNames(place)
	if err != nil {
		return nil, "", err
	}
	if count, counted := strings.CutPrefix(after, ":"); counted {
		count, rest, _ = strings.Cut(count, ":")
		if h.Slots, err = parseCount("the number of slots", count, MaxRanks); err != nil {
			return nil, "", err
		}
		h.Bare = false
	} else if after != "" {
		return nil, "", fmt.Errorf("%.80q is not of the form [ADDRESS] or [ADDRESS]:SLOTS", place)
	}
	for _, h.Name = range names {
		named = append(named, h)
	}
	return named, rest, nil
}

// parseNames reads the names at the start of text.
func parseNames(text string) (names []string, after string, err error) {
	if isAddress(text) {
		return []string{text}, "", nil
	}
	if inside, bracketed := strings.CutPrefix(text, "["); bracketed {
		address, after, closed := strings.Cut(inside, "]")
		if !closed || !isAddress(address) {
			return nil, "", fmt.Errorf("%.80q is not an IPv6 address in brackets", text)
		}
		return []string{address}, after, nil
	}
	pattern, _, _ := strings.Cut(text, ":")
	if len(pattern) > longestName && !strings.Contains(pattern, "[") {
		return nil, "", fmt.Errorf("%.80q is too long for the name of a host", pattern)
	}
	if names, err = expand(pattern); err != nil {
		return nil, "", err
	}
	if !validName.MatchString(names[0]) { // the others differ only in digits
		return nil, "", fmt.Errorf("%.80q is not the name of a host", pattern)
	}
	return names, text[len(pattern):], nil
}

func isAddress(text string) bool {
	address, err := netip.ParseAddr(text)
	return err == nil && (address.Zone() == "" || validName.MatchString(address.Zone()))
}

func parseCount(what, text string, most int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		return 0, fmt.Errorf("%s is %.80q; it must be a whole number up to %d", what, text, most)
	}
	return n, nil
}
