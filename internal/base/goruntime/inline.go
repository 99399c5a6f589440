package goruntime

// Inline calls f, which must be a function literal. A function whose body is such a call is inlined although it
// would exceed the compiler's budget: the literal is charged a flat price, and is then inlined where it is called once.
// It is for the few hot functions that are short but for a call to their rare part.
//
// The compiler takes an Inline within an inlined Inline for recursion, and calls its f indirectly. So a function that
// calls such a function uses InlineOuter.
func Inline(f func()) { f() }

// InlineOuter is Inline for a function whose body has an Inline within it.
func InlineOuter(f func()) { f() }
