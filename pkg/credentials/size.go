package credentials

import (
	"crypto/x509"
	"reflect"
	"time"
)

// sizeInMemory estimates the bytes that a parsed certificate keeps alive. It walks every
// field, so that it misses no list that is short on the wire and long when parsed.
func sizeInMemory(certificate *x509.Certificate) int {
	return referencedBytes(reflect.ValueOf(certificate))
}

// referencedBytes counts what a value points to, and not the value itself. Shared bytes count each time.
func referencedBytes(v reflect.Value) (size int) {
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() || v.Type() == reflect.TypeFor[*time.Location]() { // the process has its own zones anyway
			return 0
		}
		return int(v.Elem().Type().Size()) + referencedBytes(v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v.Len() // most are parts of the DER, so their capacity is not their own
		}
		size = v.Cap() * int(v.Type().Elem().Size())
		for i := range v.Len() {
			size += referencedBytes(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			size += referencedBytes(v.Field(i))
		}
	}
	return size
}
