package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// ShortestKey is the least number of characters in a key.
const ShortestKey = 32

// Key is the secret of the keyed masks. The zero value is no key.
type Key struct {
	// secret is behind a pointer, so that printing a value which holds a Key shows only an address.
	secret *string
}

// NewKey returns the key with a text.
func NewKey(text string) Key { return Key{secret: &text} }

// IsZero reports whether there is no key.
func (k Key) IsZero() bool { return k.secret == nil }

func (k Key) newHMAC() hash.Hash { return hmac.New(sha256.New, []byte(*k.secret)) }

// CheckValue tells two keys apart, and shows no more of a key than any masked value does. It is "" for no key.
func (k Key) CheckValue() string {
	if k.IsZero() {
		return ""
	}
	mac := k.newHMAC()
	mac.Write([]byte("replicatord: the check value of a mask key"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}
