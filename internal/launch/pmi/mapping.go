package pmi

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A mapping that is longer than a value leaves MappingKey empty, as RFC 13 asks.
// A Server then has it in pieces under numbered keys, up to one that is empty.
const (
	longestValue    = 1023
	mappingPieceKey = "sluice_mapping_"
)

// MappingValues returns the keys and values that tell the ranks the host of each.
func MappingValues(hosts []int) map[string]string {
	mapping := FormatMapping(hosts)
	if len(mapping) > longestValue {
		mapping = FormatMapping(hosts[:period(hosts)])
	}
	if len(mapping) <= longestValue {
		return map[string]string{MappingKey: mapping}
	}
	values := map[string]string{MappingKey: ""}
	for i, piece := range append(slices.Collect(slices.Chunk([]byte(mapping), longestValue)), nil) {
		values[mappingPieceKey+strconv.Itoa(i)] = string(piece)
	}
	return values
}

// period returns the length of the shortest start of hosts that gives the rest by repeating.
func period(hosts []int) int {
	border := make([]int, len(hosts)) // Knuth, Morris and Pratt's table
	for i, length := 1, 0; i < len(hosts); i++ {
		for length > 0 && hosts[i] != hosts[length] {
			length = border[length-1]
		}
		if hosts[i] == hosts[length] {
			length++
		}
		border[i] = length
	}
	return len(hosts) - border[len(hosts)-1]
}

// Mapping returns the value of MappingKey, however long. It is empty if the launcher does not know.
func (c *Client) Mapping() (string, error) {
	mapping, err := c.Get(MappingKey)
	if mapping != "" || err != nil || !c.Native() {
		return mapping, err
	}
	var whole strings.Builder
	for i := 0; ; i++ {
		piece, err := c.Get(mappingPieceKey + strconv.Itoa(i))
		if piece == "" || err != nil {
			return whole.String(), err
		}
		whole.WriteString(piece)
	}
}

// ParseMapping returns the host of each of size ranks, from the value of MappingKey.
// That is a list of blocks (first host, hosts, ranks on each), which repeats until every rank is placed.
func ParseMapping(mapping string, size int) ([]int, error) {
	malformed := fmt.Errorf("%s is %q, which is not of the form (vector,(0,2,4))", MappingKey, mapping)
	list, hasHead := strings.CutPrefix(mapping, "(vector,(")
	list, hasTail := strings.CutSuffix(list, "))")
	if !hasHead || !hasTail {
		return nil, malformed
	}
	hosts := make([]int, 0, size)
	for block := range strings.SplitSeq(list, "),(") {
		var first, count, each int
		if _, err := fmt.Sscanf(block, "%d,%d,%d", &first, &count, &each); err != nil || first < 0 || first > math.MaxInt32 || count < 1 || each < 1 {
			return nil, malformed
		}
		for i := 0; i/each < count && len(hosts) < size; i++ {
			hosts = append(hosts, first+i/each)
		}
	}
	for period := len(hosts); len(hosts) < size; {
		hosts = append(hosts, hosts[len(hosts)-period])
	}
	return hosts, nil
}

// FormatMapping is the inverse of ParseMapping.
func FormatMapping(hosts []int) string {
	type block struct{ first, count, each int }
	var blocks []block
	for len(hosts) > 0 {
		run := 1
		for run < len(hosts) && hosts[run] == hosts[0] {
			run++
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last].each == run && blocks[last].first+blocks[last].count == hosts[0] {
			blocks[last].count++
		} else {
			blocks = append(blocks, block{hosts[0], 1, run})
		}
		hosts = hosts[run:]
	}
	mapping := []byte("(vector")
	for _, b := range blocks {
		mapping = fmt.Appendf(mapping, ",(%d,%d,%d)", b.first, b.count, b.each)
	}
	return string(mapping) + ")"
}
