package face

import (
	"errors"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A code that the library returns is a class in its low bits, and above them the place of its message among
// the latest ones. All of them stay within the standard ABI's MPI_ERR_LASTCODE, and none is a class of MPI_T.
const (
	classBits = 7
	classMask = 1<<classBits - 1
	messages  = 1 << 7
)

// classTexts has the predefined classes.
var classTexts = map[int]string{}

// isClass has those that fit the low bits of a code.
var isClass [classMask + 1]bool

func defineClass(class int, text string) {
	if classTexts[class] = text; class <= classMask {
		isClass[class] = true
	}
}

type addedCode struct {
	class int
	text  string
	codes int // that belong to it, if it is a class
}

var codes struct {
	sync.Mutex
	latest [messages]struct {
		code int
		text string
	}
	next  int
	added map[int]*addedCode
	last  int // the highest that was ever added
}

// codeOf gives an error a code, for which MPI_Error_string gives the message.
func codeOf(err error, message string) int {
	if code, ok := errors.AsType[userCode](err); ok {
		return int(code)
	}
	class := classOf(err)
	if class == "MPI_ERR_IN_STATUS" { // programs compare this one with ==
		return constant(class)
	}
	codes.Lock()
	defer codes.Unlock()
	codes.next = codes.next%(messages-1) + 1
	place := &codes.latest[codes.next]
	place.code, place.text = codes.next<<classBits|constant(class), message
	return place.code
}

// describeCode gives a class of -1 for a number that is no code.
func describeCode(code int) (class int, text string) {
	if text, ok := classTexts[code]; ok {
		return code, text
	}
	codes.Lock()
	defer codes.Unlock()
	if added := codes.added[code]; added != nil {
		return added.class, added.text
	}
	class = code & classMask
	if code < 0 || code>>classBits >= messages || class == 0 || classTexts[class] == "" {
		return -1, "not an error code"
	}
	if place := codes.latest[code>>classBits]; place.code == code {
		return class, place.text
	}
	return class, classTexts[class]
}

func classOfCode(code int) int {
	class, _ := describeCode(code)
	return class
}

func codeText(code int) string {
	_, text := describeCode(code)
	return text
}

// lastUsedCode is the value of the attribute MPI_LASTUSEDCODE.
func lastUsedCode() int {
	codes.Lock()
	defer codes.Unlock()
	last := constant("MPI_ERR_LASTCODE")
	for code, added := range codes.added {
		if added.class == code {
			last = max(last, code)
		}
	}
	return last
}

func ErrorClass(code int) (class int, _ error) {
	if class = code & classMask; code == 0 || class != 0 && isClass[class] && uint(code)>>classBits < messages {
		return class, nil
	}
	goruntime.Enter(func() {
		if class = classOfCode(code); class < 0 {
			class = constant("MPI_ERR_UNKNOWN")
		}
	})
	return class, nil
}

func ErrorString(code int, text Chars) (int, error) {
	return text.put(codeText(code), constant("MPI_MAX_ERROR_STRING")), nil
}

// addCode makes a class if class is 0. The caller holds the lock.
func addCode(class int) (int, error) {
	if codes.added == nil {
		codes.added, codes.last = map[int]*addedCode{}, constant("MPI_ERR_LASTCODE")
	}
	if codes.last == 1<<31-1 {
		return 0, fault.New(fault.Limit, "every error code up to %d has been used", codes.last)
	}
	codes.last++
	if class == 0 {
		class = codes.last
	}
	codes.added[codes.last] = &addedCode{class: class}
	return codes.last, nil
}

func AddErrorClass() (int, error) {
	codes.Lock()
	defer codes.Unlock()
	return addCode(0)
}

func AddErrorCode(class int) (int, error) {
	if class <= 0 || classOfCode(class) != class {
		return 0, blame("errorclass", fault.New(fault.Argument, "%d is not a class of error", class))
	}
	codes.Lock()
	defer codes.Unlock()
	if added := codes.added[class]; added != nil {
		added.codes++
	}
	return addCode(class)
}

// changeCode runs change on a class or code that the program added.
func changeCode(code int, change func(*addedCode) error) error {
	codes.Lock()
	defer codes.Unlock()
	if added := codes.added[code]; added != nil {
		return change(added)
	}
	return blame("error", fault.New(fault.Argument, "%d is not a class or code that the program added", code))
}

func AddErrorString(code int, text string) error {
	if limit := constant("MPI_MAX_ERROR_STRING"); len(text) >= limit {
		return blame("string", fault.New(fault.Argument, "it has %d bytes, and must have fewer than %d", len(text), limit))
	}
	return changeCode(code, func(added *addedCode) error {
		added.text = text
		return nil
	})
}

func RemoveErrorString(code int) error { return AddErrorString(code, "") }

func RemoveErrorCode(code int) error {
	return changeCode(code, func(added *addedCode) error {
		if added.class == code || added.text != "" {
			return fault.New(fault.Argument, "%d is a class, or still has its string", code)
		}
		if class := codes.added[added.class]; class != nil {
			class.codes--
		}
		delete(codes.added, code)
		return nil
	})
}

func RemoveErrorClass(class int) error {
	return changeCode(class, func(added *addedCode) error {
		if added.class != class || added.codes > 0 || added.text != "" {
			return fault.New(fault.Argument, "%d is not a class, or still has codes or its string", class)
		}
		delete(codes.added, class)
		return nil
	})
}
