package face

var rigCounts = map[int]int{}

func DirectRig(a Arguments, _ bool) error {
	rigCounts[a.Int(0)]++
	return nil
}
