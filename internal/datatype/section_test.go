package datatype

import (
	"bytes"
	"testing"
	"unsafe"
)

func TestATypeInASectionPacksAsItDoesInAContiguousCopy(t *testing.T) {
	const origin = 100
	section := Section{Run: 6, Extents: []int{4, 3}, Steps: []int{-10, 50}}
	array, contiguous := make([]byte, 256), []byte{}
	for i := range array {
		array[i] = byte(i)
	}
	for j := range 3 {
		for i := range 4 {
			contiguous = append(contiguous, array[origin-10*i+50*j:][:6]...)
		}
	}
	packed := func(of *Type, count int, from []byte, displacement int) []byte {
		b, err := of.Buffer(unsafe.Pointer(&from[0]), displacement, count)
		if err != nil {
			t.Fatal(err)
		}
		into := make([]byte, b.Len)
		b.Pack(into, 0)
		return into
	}
	gapped, err := Indexed([]int{2, 1}, []int{3, 1}, intType)
	if err != nil {
		t.Fatal(err)
	}
	for item, count := range map[*Type]int{intType: 18, gapped: 4} {
		whole, err := item.InSection(count, section)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := packed(whole, 1, array, origin), packed(item, count, contiguous, 0); !bytes.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if elements, _ := whole.Elements(whole.Size()); whole.Unit() != intType || elements != len(packed(item, count, contiguous, 0))/4 {
			t.Errorf("the signature has %d elements of %v", elements, whole.Unit())
		}
	}
}
