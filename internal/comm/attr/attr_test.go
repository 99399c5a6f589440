package attr

import (
	"errors"
	"slices"
	"testing"
)

var errRefused = errors.New("refused")

func set(t *testing.T, table *Table[string], key *Key[string], value any) {
	t.Helper()
	if err := table.Set("owner", key, value); err != nil {
		t.Fatal(err)
	}
}

func TestValuesAreDeletedWhenReplacedAndThenNewestFirst(t *testing.T) {
	var deleted []any
	record := func(_ string, value any) error {
		deleted = append(deleted, value)
		return nil
	}
	var table Table[string]
	a, b := &Key[string]{Delete: record}, &Key[string]{Delete: record}
	set(t, &table, a, 1)
	set(t, &table, b, 2)
	set(t, &table, a, 3)
	if err := table.Clear("owner"); err != nil || !slices.Equal(deleted, []any{1, 3, 2}) {
		t.Errorf("deleted %v, error %v", deleted, err)
	}
}

func TestAValueWhoseDeletionFailsStays(t *testing.T) {
	var table Table[string]
	key := &Key[string]{Delete: func(string, any) error { return errRefused }}
	set(t, &table, key, 1)
	for _, err := range []error{table.Set("", key, 2), table.Delete("", key), table.Clear("")} {
		if value, _ := table.Get(key); !errors.Is(err, errRefused) || value != 1 {
			t.Errorf("value %v, error %v", value, err)
		}
	}
	table.Discard("")
	if _, found := table.Get(key); found {
		t.Error("Discard left the value")
	}
}

func TestCallbacksMayUseTheTable(t *testing.T) {
	var table Table[string]
	var keys [3]Key[string]
	calls := 0
	for i := range keys {
		keys[i].Delete = func(owner string, _ any) error {
			calls++
			if _, found := table.Get(&keys[i]); !found {
				t.Error("a value is gone before its callback has returned")
			}
			return errors.Join(table.Delete(owner, &keys[i]), table.Delete(owner, &keys[(i+1)%3]))
		}
		set(t, &table, &keys[i], i)
	}
	if err := table.Clear(""); err != nil || calls != 3 || len(table.ordered)+len(table.byKey) != 0 {
		t.Errorf("%d callbacks, %d values left, error %v", calls, len(table.ordered), err)
	}
}

func TestAFreedKeyLastsAsLongAsItsValues(t *testing.T) {
	released := 0
	key := &Key[string]{
		Copy:     func(_ string, value any) (any, bool, error) { return value, true, nil },
		Released: func() { released++ },
	}
	var table, duplicate Table[string]
	set(t, &table, key, 1)
	key.Free()
	key.Free()
	if err := errors.Join(table.CopyTo("", &duplicate), table.Clear("")); err != nil || released != 0 {
		t.Fatalf("released %d times while in use, error %v", released, err)
	}
	if err := duplicate.Clear(""); err != nil || released != 1 {
		t.Errorf("released %d times, error %v", released, err)
	}
}
