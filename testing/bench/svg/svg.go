// Package svg draws the benchmarks' charts.
package svg

import (
	"bytes"
	"fmt"
	"html"
)

// The page may be light or dark, so there is no background, and every colour is a mid-tone.
const (
	Ink   = "#78828e"
	Red   = "#e0524d"
	Amber = "#c08410"
	Blue  = "#2f8fe0"
	Green = "#2a9d8f"
)

// These are styles for Text. Several are joined with a space.
const (
	Bold     = `font-weight="bold"`
	Centred  = `text-anchor="middle"`
	RightEnd = `text-anchor="end"`
)

// Canvas is a picture that is being drawn.
type Canvas struct{ text bytes.Buffer }

// New starts a picture. Its title is for screen readers, and is not drawn.
func New(width, height int, title string) *Canvas {
	c := &Canvas{}
	fmt.Fprintf(&c.text, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="Helvetica, Arial, sans-serif">`+"\n<title>%s</title>\n",
		width, height, html.EscapeString(title))
	return c
}

// Text writes one line, with its baseline at y.
func (c *Canvas) Text(x, y float64, size int, colour, style, text string) {
	fmt.Fprintf(&c.text, `<text x="%.1f" y="%.1f" font-size="%d" fill="%s" %s>%s</text>`+"\n", x, y, size, colour, style, html.EscapeString(text))
}

// Rect fills a rectangle, whose top left corner is at x and y.
func (c *Canvas) Rect(x, y, width, height float64, colour string, opacity float64) {
	fmt.Fprintf(&c.text, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s" fill-opacity="%g"/>`+"\n", x, y, width, height, colour, opacity)
}

// Bytes returns the finished file.
func (c *Canvas) Bytes() []byte { return []byte(c.text.String() + "</svg>\n") }
