package callgraph

import "regexp"

// Rules say where a walk starts and what it accepts. All strings are regular expressions.
type Rules struct {
	Roots    string // function names; the closures inside those functions are not roots
	Boundary string // functions that are trusted, and not walked
	Indirect []Indirect
	MaxStack int // in bytes, up to the boundary
}

// An Indirect accounts for calls through an interface or a function value. Its targets are walked like any callee.
type Indirect struct {
	From string // the calling function's name, or the call's source file, which is the same wherever it is inlined
	To   string // the name of every function that such a call can reach in a direct call
	// Optional says that a program may hold none of those, and then never makes the call.
	Optional bool
}

// Project returns the rules for Sluice's own code.
func Project(roots string) Rules {
	return Rules{
		Roots:    roots,
		Boundary: `/goruntime\.(Enter|NewError|Now|blockGoroutine)$`,
		Indirect: []Indirect{
			{From: `/p2p/credit/\w+\.go$`, To: `/eager\.\(\*wire\)\.`},
			{From: `/p2p/request/table\.go$`, To: `/progress\.\(\*Core\)\.notify$`},
			{From: `/p2p/task/watch\.go$`, To: `/coll\.\(\*\w+\)\.Continue$`, Optional: true},
			{From: `/p2p/active/active\.go$`, To: `/rma\.\(\*dispatcher\)\.Receive$`, Optional: true},
			{From: `/coll/op/vector\.go$`, To: `/coll/op\.(sum|product|min|max|logical|and|or|xor)[A-Za-z]*\d*$`},
		},
		MaxStack: 6 << 10, // a user-level thread may have only 16 KiB
	}
}

// harmless are the runtime's functions that need nothing of a goroutine. A direct call's stack guard is zero, so it
// never takes the branch to morestack, and a panic ends the job.
var harmless = regexp.MustCompile(`^runtime\.(memmove|memclrNoHeapPointers|memequal\w*|strequal|cmpstring|[ie]faceeq|` +
	`duff(zero|copy)|morestack(_noctxt)?|gopanic|panic\w+|goPanic\w+)$`)

// The runtime also defines functions under other packages' names, such as sync/atomic.StorePointer.
var (
	runtimeName = regexp.MustCompile(`^(runtime|internal/runtime/maps)\.`)
	runtimeFile = regexp.MustCompile(`(^|/src/)runtime/[^/]+$`)
)

var closure = regexp.MustCompile(`\.(func|deferwrap|gowrap)\d|-(fm|range\d)`)

// causes name the construct for which the compiler calls a function of the runtime.
var causes = []struct {
	callee *regexp.Regexp
	cause  string
}{
	{regexp.MustCompile(`gcWriteBarrier|\.wb[A-Z]|typedmem|typedslicecopy|memclrHasPointers|atomic\.\w+Pointer`), "write barrier"},
	{regexp.MustCompile(`\.(newobject|malloc|makeslice|growslice|convT|concat|slicebytetostring|stringtoslice)`), "allocation"},
	{regexp.MustCompile(`\.(map|makemap)|/maps\.`), "map"},
	{regexp.MustCompile(`\.(chan|makechan|closechan|select)`), "channel"},
	{regexp.MustCompile(`\.defer`), "defer"},
	{regexp.MustCompile(``), "call into the runtime"},
}

func causeOf(callee string) string {
	i := 0
	for !causes[i].callee.MatchString(callee) {
		i++
	}
	return causes[i].cause
}
