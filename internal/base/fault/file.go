package fault

// The classes that only files have.
const (
	Access     Class = "permission denied"
	Amode      Class = "invalid mode for opening a file"
	BadFile    Class = "invalid file name"
	Conversion Class = "a conversion function failed"
	File       Class = "invalid file handle"
	FileExists Class = "file exists"
	FileInUse  Class = "file in use"
	IO         Class = "input or output failed"
	NoSpace    Class = "no space left"
	NoSuchFile Class = "no such file"
	Quota      Class = "quota exceeded"
	ReadOnly   Class = "read-only file"
)
