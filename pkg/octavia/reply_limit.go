package octavia

import "io"

const (
	// maxValues bounds the memory that decoding a reply takes, which follows the number of values
	// and not the size: 2 MiB of tiny objects take 100 MiB. A page of 200 load balancers counts about 10,000.
	maxValues = 100_000
	// containerWeight is how many plain values an object or a list counts as.
	containerWeight = 5
)

var errTooManyValues = failure(nil, "the reply holds too many values; the limit is %d, with each object and list counted as %d", maxValues, containerWeight)

// valueLimiter is a JSON body whose reads fail once it has held too many values.
type valueLimiter struct {
	io.ReadCloser
	values            int
	inString, escaped bool
}

func (v *valueLimiter) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	for _, c := range p[:n] {
		switch {
		case v.escaped:
			v.escaped = false
		case c == '"':
			v.inString = !v.inString
		case v.inString:
			v.escaped = c == '\\'
		case c == ',':
			v.values++
		case c == '{', c == '[':
			v.values += containerWeight
		}
	}
	if v.values > maxValues {
		return 0, errTooManyValues
	}
	return n, err
}
