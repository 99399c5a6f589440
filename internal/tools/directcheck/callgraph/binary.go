package callgraph

import (
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"fmt"
	"slices"
)

// A program is the Go code of an ELF file.
type program struct {
	*gosym.Table
	lineTable []byte
	text      []byte
	textAt    uint64
	branches  func(code []byte, at uint64) []branch
}

// lineTableMagic marks the layout that frameSize knows, which is that of Go 1.20 and later.
const lineTableMagic = 0xfffffff1

func load(path string) (*program, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &program{branches: decoders[file.Machine]}
	text, lines := file.Section(".text"), file.Section(".gopclntab")
	if p.branches == nil || text == nil || lines == nil {
		return nil, fmt.Errorf("%s holds no Go code for amd64 or arm64", path)
	}
	if p.text, err = text.Data(); err != nil {
		return nil, err
	}
	if p.lineTable, err = lines.Data(); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(p.lineTable) != lineTableMagic {
		return nil, fmt.Errorf("%s has a table of functions in an unknown layout", path)
	}
	p.textAt = text.Addr
	goAt := text.Addr            // unless a C linker has put other code first
	symbols, _ := file.Symbols() // the binary that "go test" runs has none
	if i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "runtime.text" }); i >= 0 {
		goAt = symbols[i].Value
	}
	p.Table, err = gosym.NewTable(nil, gosym.NewLineTable(p.lineTable, goAt))
	return p, err
}

func (p *program) code(f *gosym.Func) []byte { return p.text[f.Entry-p.textAt : f.End-p.textAt] }

// frameSize returns how far f lowers the stack pointer, with room for a return address. Package gosym does not
// give that, so it is read from the runtime's tables: see pcHeader, _func and pcvalue there.
func (p *program) frameSize(f *gosym.Func) int {
	const pcTablesField, functionsField, stackTableField = 56, 64, 16
	order := binary.LittleEndian
	index, _ := slices.BinarySearchFunc(p.Funcs, f.Entry, func(g gosym.Func, entry uint64) int { return int(g.Entry - entry) })
	functions := p.lineTable[order.Uint64(p.lineTable[functionsField:]):]
	record := functions[order.Uint32(functions[8*index+4:]):]
	table := p.lineTable[order.Uint64(p.lineTable[pcTablesField:]):][order.Uint32(record[stackTableField:]):]
	depth, deepest := int64(-1), int64(0)
	for table[0] != 0 { // pairs of a change of depth, and the length of code for which it holds
		change, n := binary.Varint(table)
		_, m := binary.Uvarint(table[n:])
		depth += change
		deepest, table = max(deepest, depth), table[n+m:]
	}
	return int(deepest) + 8
}
