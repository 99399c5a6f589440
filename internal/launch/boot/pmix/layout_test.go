//go:build cluster

package pmix

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unsafe"
)

func TestLayoutsAndConstantsAreThoseOfTheHeader(t *testing.T) {
	source := "#include <pmix.h>\n#include <stddef.h>\n"
	for expression, ours := range map[string]uintptr{
		"sizeof(pmix_proc_t)":          unsafe.Sizeof(proc{}),
		"offsetof(pmix_proc_t, rank)":  unsafe.Offsetof(proc{}.rank),
		"sizeof(pmix_value_t)":         unsafe.Sizeof(value{}),
		"sizeof(pmix_data_type_t)":     unsafe.Sizeof(value{}.kind),
		"offsetof(pmix_value_t, data)": unsafe.Offsetof(value{}.word),
		"sizeof(pmix_info_t)":          unsafe.Sizeof(info{}),
		"offsetof(pmix_info_t, flags)": unsafe.Offsetof(info{}.flags),
		"offsetof(pmix_info_t, value)": unsafe.Offsetof(info{}.value),
		"sizeof(pmix_status_t)":        unsafe.Sizeof(status(0)),
		"sizeof(pmix_scope_t)":         1,
		"PMIX_SUCCESS":                 0,
		"PMIX_RANK_WILDCARD":           wholeJob,
		"PMIX_GLOBAL":                  scopeGlobal,
		"PMIX_BOOL":                    typeBool,
		"PMIX_STRING":                  typeString,
		"PMIX_UINT32":                  typeUint32,
	} {
		source += fmt.Sprintf("_Static_assert((%s) == %d, %[1]q);\n", expression, ours)
	}
	for name, ours := range map[string]string{
		"PMIX_JOB_SIZE": keyJobSize, "PMIX_APPNUM": keyApp, "PMIX_HOSTNAME": keyHostName,
		"PMIX_COLLECT_DATA": keyCollectData,
	} {
		source += fmt.Sprintf("_Static_assert(!__builtin_strcmp(%s, %q), %[1]q);\n", name, ours)
	}
	compiler := exec.Command("sh", "-c", "gcc -fsyntax-only $(pkg-config --cflags pmix) -x c -")
	compiler.Stdin = strings.NewReader(source)
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
