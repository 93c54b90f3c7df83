// Package released holds lbhealth to what its users are promised; see docs/reference/formats.md.
//
// The tests know the product only as a user does: by its command line, its manual and
// the files in deploy. Each describes one part of it, and compares that with a golden file.
package released
