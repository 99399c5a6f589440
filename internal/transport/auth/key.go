// Package auth lets the ranks of a job know each other on a network that others can reach too.
package auth

import (
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
)

// A Key is a rank's X25519 key pair. The launcher hands out the public half with the rank's address.
type Key struct{ private *ecdh.PrivateKey }

// NewKey returns a random key.
func NewKey() (Key, error) {
	private, err := ecdh.X25519().GenerateKey(rand.Reader)
	return Key{private}, err
}

// Public returns the half to publish.
func (k Key) Public() []byte { return k.private.PublicKey().Bytes() }

// Secret returns the same at both ends of a pair, each of which passes the other's public half. So the secret crosses
// no wire, not even the launcher's.
func (k Key) Secret(theirs []byte) (Secret, error) {
	public, err := ecdh.X25519().NewPublicKey(theirs)
	if err != nil {
		return nil, err
	}
	return k.private.ECDH(public)
}

// A Secret is known only to two ends.
type Secret []byte

// SealSize is the length of a seal.
const SealSize = sha256.Size

// Seal returns a proof that whoever wrote the parts knows the secret.
func (s Secret) Seal(parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, s)
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// Sealed reports whether a seal is that of the parts, in a time that does not depend on where it differs.
func (s Secret) Sealed(seal []byte, parts ...[]byte) bool { return hmac.Equal(seal, s.Seal(parts...)) }
