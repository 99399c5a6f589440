package mpi

import (
	"bytes"
	"encoding/gob"
	"reflect"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// SendValue sends a copy of a value that may have pointers, such as a string, a map or a tree, for
// [RecvValue] to receive. It blocks as [Send] does, and is much slower for each byte.
//
// The rules of [encoding/gob] apply: only exported fields travel, the value must have no cycle, and
// the types inside interfaces must be registered. A value that cannot be encoded gives [ErrType].
func SendValue[T any](c *Comm, value T, dest, tag int) error {
	encoded, err := encodeValue(value)
	if err != nil {
		return err
	}
	return Send(c, encoded, dest, tag)
}

// RecvValue receives a value that [SendValue] sent, with Count 1. A message that is no value of type T
// is dropped, and gives [ErrType]. From [ProcNull] it returns the zero value, with Count 0.
func RecvValue[T any](c *Comm, source, tag int) (T, Status, error) {
	var value T
	encoded, status, err := RecvNew[byte](c, source, tag)
	status.Count = 0
	if err != nil || source == ProcNull {
		return value, status, err
	}
	if value, err = decodeValue[T](encoded); err == nil {
		status.Count = 1
	}
	return value, status, err
}

// A parcel lets gob carry what it refuses at the top level: nil pointers, and interfaces as such.
type parcel[T any] struct{ Value T }

func encodeValue[T any](value T) ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(&parcel[T]{value}); err != nil {
		return nil, fault.New(fault.Type, "cannot encode a %v by the rules of encoding/gob: %w", reflect.TypeFor[T](), err)
	}
	return encoded.Bytes(), nil
}

func decodeValue[T any](encoded []byte) (T, error) {
	var decoded parcel[T]
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&decoded); err != nil {
		var zero T
		return zero, fault.New(fault.Type, "the message is not a value of type %v; send that type with a Value call: %w",
			reflect.TypeFor[T](), err)
	}
	return decoded.Value, nil
}
