package hosts

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

const maxFile = 64 << 20 // a line for each of MaxRanks, as PBS writes

var aroundEquals = regexp.MustCompile(`\s*=\s*`)

// ParseFile reads a host file of Open MPI, Hydra, mpirun_rsh or PBS. Errors and warnings name the file and the line.
func ParseFile(name string, file io.Reader) (hosts []Host, warnings []string, err error) {
	return parseLines(name, file, parseLine)
}

// A lineParser reads a line that has words and no comment. It also returns what in the line has no effect.
type lineParser func(line string) (named []Host, ignored []string, err error)

func parseLines(name string, file io.Reader, parse lineParser) (hosts []Host, warnings []string, err error) {
	var all list
	limited := &io.LimitedReader{R: file, N: maxFile + 1}
	lines, number, warned := bufio.NewScanner(limited), 1, map[string]bool{}
	for ; lines.Scan(); number++ {
		var named []Host
		var ignored []string
		line, err := content(lines.Text())
		if line != "" {
			named, ignored, err = parse(line)
		}
		for i := 0; err == nil && i < len(named); i++ {
			err = all.add(named[i])
		}
		if limited.N == 0 {
			return nil, nil, fmt.Errorf("%s is over %d MiB, which is too long for a host file", name, maxFile>>20)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s:%d: %w", name, number, err)
		}
		for _, what := range ignored {
			if !warned[what] {
				warned[what], warnings = true, append(warnings, fmt.Sprintf("%s:%d: %s has no effect", name, number, what))
			}
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, nil, fmt.Errorf("%s:%d: the line is over %d bytes", name, number, bufio.MaxScanTokenSize)
	case err != nil:
		return nil, nil, err
	case len(all.hosts) == 0:
		return nil, nil, fmt.Errorf("%s names no host", name)
	}
	return all.hosts, warnings, nil
}

// content returns a line without its comment and the spaces around it.
func content(line string) (string, error) {
	line = strings.TrimPrefix(line, "\uFEFF")
	if strings.Contains(strings.Trim(line, "\r"), "\r") {
		return "", errors.New("lines end in a bare carriage return; save the file with LF or CRLF")
	}
	if line, _, _ = strings.Cut(line, "#"); strings.Contains(line, "\x00") || !utf8.ValidString(line) {
		return "", errors.New("this is not UTF-8 text; save the file as UTF-8, not UTF-16")
	}
	return strings.TrimSpace(line), nil
}

func parseLine(line string) (named []Host, ignored []string, err error) {
	if strings.Contains(line, "=") {
		line = aroundEquals.ReplaceAllString(line, "=")
	}
	words := strings.Fields(line)
	named, adapter, err := parseWord(words[0])
	if err != nil {
		return nil, nil, err
	}
	if adapter != "" {
		if !validName.MatchString(adapter) || adapter[0] <= '9' {
			return nil, nil, fmt.Errorf("%.80q is not of the form NAME:SLOTS; put an IPv6 address in brackets", words[0])
		}
		ignored = append(ignored, "the adapter after the slots")
	}
	h := named[0]
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		switch key = strings.ToLower(key); key {
		case "ifhn", "binding":
			ignored = append(ignored, key+"=")
		default:
			if err := h.set(key, value); err != nil {
				return nil, nil, err
			}
		}
	}
	if h.MaxSlots != 0 && h.Bare {
		h.Slots, h.Bare = h.MaxSlots, false
	}
	if h.MaxSlots != 0 && h.MaxSlots < h.Slots {
		return nil, nil, fmt.Errorf("max_slots=%d is less than its %d slots", h.MaxSlots, h.Slots)
	}
	for i := range named {
		h.Name = named[i].Name
		named[i] = h
	}
	return named, ignored, nil
}

func (h *Host) set(key, value string) (err error) {
	switch key {
	case "slots", "cpu", "count":
		if !h.Bare {
			return errors.New("the number of slots is given twice")
		}
		h.Bare = false
		h.Slots, err = parseCount(key, value, MaxRanks)
	case "max_slots", "max-slots", "slots_max", "slots-max":
		h.MaxSlots, err = parseCount(key, value, MaxRanks)
	case "port":
		h.Port, err = parseCount(key, value, 1<<16-1)
	case "user", "username":
		if h.User = value; !validUser.MatchString(value) {
			err = fmt.Errorf("%.80q is not the name of a user", value)
		}
	default:
		err = fmt.Errorf("%.80q is not slots=, max_slots=, user= or port=; a line holds one host, as in \"node1 slots=4\"", key)
	}
	return err
}
