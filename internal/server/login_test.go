package server

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/fault"
)

const (
	native   = gomysql.AUTH_NATIVE_PASSWORD
	caching  = gomysql.AUTH_CACHING_SHA2_PASSWORD
	sha256   = gomysql.AUTH_SHA256_PASSWORD
	clearPwd = gomysql.AUTH_CLEAR_PASSWORD
)

var (
	fullLogin = turn{{gomysql.MORE_DATE_HEADER, gomysql.CACHE_SHA2_FULL_AUTH}}
	denied    = turn{[]byte("\xff\x15\x04#28000Access denied")}
)

func keyTurn(t *testing.T, key any) turn {
	t.Helper()
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return turn{append([]byte{gomysql.MORE_DATE_HEADER}, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})...)}
}

func rsaKeyTurn(t *testing.T) turn {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	return keyTurn(t, &key.PublicKey)
}

func TestNoPasswordGoesInTheClear(t *testing.T) {
	key := rsaKeyTurn(t)
	for name, turns := range map[string][]turn{
		"a greeting with the clear plugin": {greetingOf(clearPwd, 0), denied},
		"a switch to the clear plugin":     {greetingOf(native, 0), switchTo(clearPwd), denied},
		"a second switch":                  {greetingOf(native, 0), switchTo(caching), switchTo(clearPwd), denied},
		"PAM's dialog":                     {greetingOf(native, 0), switchTo("dialog"), denied},
		"caching_sha2_password":            {greetingOf(caching, 0), fullLogin, key, denied},
		"sha256_password":                  {greetingOf(native, 0), switchTo(sha256), key, denied},
	} {
		for kind, client := range clients(t) {
			for _, mode := range []SSLMode{Disabled, Preferred} {
				heard, err := fakeServer{turns: turns}.meet(t, mode, client)
				if len(heard) == 0 || holds(heard, fakePassword) || !fault.Is(err, fault.AccessDenied) {
					t.Errorf("%s, %s, %s: the server got %q, and we %v", name, kind, mode, heard, err)
				}
			}
		}
	}
}

func TestRequiredTLSSendsNothingWithoutIt(t *testing.T) {
	for kind, client := range clients(t) {
		heard, err := fakeServer{turns: []turn{greetingOf(caching, 0), fullLogin}}.meet(t, Required, client)
		if len(heard) > 0 || !fault.Is(err, fault.TLSFailed) {
			t.Errorf("%s: the server got %q, and we %v", kind, heard, err)
		}
	}
}

func TestRefusedLogins(t *testing.T) {
	otherKey, _, _ := ed25519.GenerateKey(rand.Reader)
	for name, c := range map[string]struct {
		turns []turn
		code  fault.Code
	}{
		"an error in place of the key":      {[]turn{greetingOf(caching, 0), fullLogin, denied}, fault.AccessDenied},
		"a key that is not RSA":             {[]turn{greetingOf(caching, 0), fullLogin, keyTurn(t, otherKey)}, fault.ServerError},
		"no key for sha256_password":        {[]turn{greetingOf(native, 0), switchTo(sha256), {[]byte("\x01no key")}}, fault.ServerError},
		"a short greeting":                  {[]turn{{[]byte("\x0a8.4.0\x00\x01")}}, fault.ServerError},
		"an error in place of the greeting": {[]turn{{[]byte("\xff\x10\x04Too many connections")}}, fault.ServerBusy},
	} {
		for kind, client := range clients(t) {
			if _, err := (fakeServer{turns: c.turns}).meet(t, Disabled, client); !fault.Is(err, c.code) {
				t.Errorf("%s, %s: got %v, want %s", name, kind, err, c.code)
			}
		}
	}
}

func TestDamagedTLSRecordIsRetried(t *testing.T) {
	for name, damage := range map[string]func([]byte){
		"its content": func(record []byte) { record[len(record)-1] ^= 1 },
		"its type":    func(record []byte) { record[0] ^= 0x40 },
		"its version": func(record []byte) { record[1] ^= 1 },
		"its length":  func(record []byte) { record[3] = 0xff },
	} {
		greeting := greetingOf(native, gomysql.CLIENT_SSL)
		inLogin, inResult := []turn{greeting, switchTo(caching), {okPacket}}, []turn{greeting, {okPacket}, resultOf("a", "1")}
		for _, turns := range [][]turn{inLogin, inResult} {
			for kind, client := range clients(t) {
				_, err := fakeServer{turns: turns, damage: damage}.meet(t, Required, client)
				if !fault.Is(err, fault.ConnectionFailed) || !strings.Contains(err.Error(), "tls: ") {
					t.Errorf("%s, %s: got %v", name, kind, err)
				}
			}
		}
	}
}

// malformed returns a packet cut at every length, and with an impossible length at every place.
func malformed(packet []byte) (variants [][]byte) {
	for i := range min(len(packet), 80) {
		variants = append(variants, packet[:i],
			slices.Concat(packet[:i], []byte("\xfe"), bytes.Repeat([]byte{0xff}, 8), packet[i+1:]),
			slices.Concat(packet[:i], []byte("\xfe\xff\xff\xff\xff\xff\xff\xff\x7f"), packet[i+1:]))
	}
	return variants
}

// A panic would end the test. A client that got this far without one has read all that was sent.
func TestNoReplyPanics(t *testing.T) {
	key := rsaKeyTurn(t)
	queries := []turn{resultOf("@@max_allowed_packet", "4194304"), resultOf("Variable_name", "version", "Value", "8.4.0"), {okPacket}, resultOf("id", "1", "size", "4194304")}
	for _, whole := range [][]turn{
		append([]turn{greetingOf(caching, 0), fullLogin, key, {okPacket}}, queries...),
		{greetingOf(native, 0), switchTo(sha256), key, denied},
	} {
		succeeds := len(whole) > 4
		for _, kind := range []string{"session", "wire"} {
			client := clients(t)[kind]
			if _, err := (fakeServer{turns: whole}).meet(t, Disabled, client); (err == nil) != succeeds {
				t.Fatalf("%s: the sound dialogue gives %v", kind, err)
			}
			for i, sound := range whole {
				for j, packet := range sound {
					for _, variant := range malformed(packet) {
						damaged := slices.Clone(sound)
						damaged[j] = variant
						_, err := fakeServer{turns: append(slices.Clone(whole[:i]), damaged)}.meet(t, Disabled, client)
						if i < 3 && err == nil {
							t.Errorf("%s: a login that ends with %q succeeds", kind, variant)
						}
					}
				}
			}
		}
	}
}

// The driver would allocate for these columns before it reads one, and running out of memory ends the process.
func TestHugeColumnCountIsRefused(t *testing.T) {
	count := []byte("\xfe\x00\x00\x00\x00\x10\x00\x00\x00")
	padded := append(slices.Clone(count), make([]byte, FullPayload-len(count))...)
	okWithMoreResults := []byte{0, 0, 0, 0x0a, 0, 0, 0}
	for name, reply := range map[string]turn{
		"the first result":         {count},
		"a later result":           {okWithMoreResults, count},
		"a packet as large as any": {padded, {}},
	} {
		for mode, offer := range map[SSLMode]uint32{Disabled: 0, Required: gomysql.CLIENT_SSL} {
			turns := []turn{greetingOf(native, offer), {okPacket}, resultOf("@@max_allowed_packet", "4194304"), reply}
			if _, err := (fakeServer{turns: turns}).meet(t, mode, clients(t)["scripted"]); !fault.Is(err, fault.ServerError) {
				t.Errorf("%s, %s: got %v", name, mode, err)
			}
		}
	}
}

// A row whose first value has 16 MiB or more starts as a huge count of columns does.
func TestRowThatStartsWithAHugeValueIsRead(t *testing.T) {
	value := bytes.Repeat([]byte{0xfe}, FullPayload+100)
	row, result := gomysql.PutLengthEncodedString(value), resultOf("x", "")
	turns := []turn{greetingOf(native, 0), {okPacket}, resultOf("@@max_allowed_packet", "4194304"), resultOf("Variable_name", "version", "Value", "8.4.0"),
		{okPacket}, resultOf("id", "1", "size", "4194304"), slices.Concat(result[:3], turn{row[:FullPayload], row[FullPayload:], eofPacket})}
	var got []byte
	_, err := fakeServer{turns: turns}.meet(t, Disabled, func(e Endpoint) error {
		c, err := Connect(t.Context(), e)
		if err != nil {
			return err
		}
		defer c.Close()
		return c.QueryRowContext(t.Context(), "SELECT").Scan(&got)
	})
	if err != nil || !bytes.Equal(got, value) {
		t.Errorf("got %d of %d bytes, and %v", len(got), len(value), err)
	}
}

func TestWireRefusesMalformedRows(t *testing.T) {
	for _, row := range []string{"\x01a", "\x01a\x05b", "\x01a\x01b\x01c", "\x01a\xfc\x01"} {
		result := resultOf("x", "a", "y", "b")
		result[4] = []byte(row)
		_, err := fakeServer{turns: []turn{greetingOf(native, 0), {okPacket}, result}}.meet(t, Disabled, clients(t)["wire"])
		if !fault.Is(err, fault.ServerError) {
			t.Errorf("%q: got %v", row, err)
		}
	}
}

// A proxy that answers another query must not make a caller read past the end of a row.
func TestResultWithTooFewColumnsIsRefused(t *testing.T) {
	login := []turn{greetingOf(native, 0), {okPacket}}
	settle := []turn{resultOf("@@max_allowed_packet", "4194304"), resultOf("Variable_name", "version", "Value", "8.4.0"), {okPacket}, resultOf("id", "1", "size", "4194304")}
	answer := []turn{resultOf("x", "a", "y", "b")}
	for columns, refused := range map[int]bool{2: false, 3: true} {
		_, sessionErr := fakeServer{turns: slices.Concat(login, settle, answer)}.meet(t, Disabled, func(e Endpoint) error {
			c, err := Connect(t.Context(), e)
			if err != nil {
				return err
			}
			defer c.Close()
			return Rows(t.Context(), c.Conn, "SELECT", columns, func(cells []sql.RawBytes) { _ = cells[columns-1] })
		})
		_, wireErr := fakeServer{turns: slices.Concat(login, answer)}.meet(t, Disabled, func(e Endpoint) error {
			w, err := openWire(t.Context(), e)
			if err != nil {
				return err
			}
			defer w.Close()
			return w.Query([]byte("SELECT"), columns)
		})
		if (sessionErr != nil) != refused || (wireErr != nil) != refused {
			t.Errorf("%d columns of 2: the session gives %v, and the wire %v", columns, sessionErr, wireErr)
		}
	}
}

// The test servers lack MariaDB's plugin, so the driver's answer stands for the right one.
func TestEd25519AnswerIsTheDrivers(t *testing.T) {
	challenge := turn{[]byte("\xfeclient_ed25519\x00" + strings.Repeat("s", 31) + "\x00")}
	server := fakeServer{turns: []turn{greetingOf(native, 0), challenge, denied}}
	want, _ := server.meet(t, Disabled, func(e Endpoint) error {
		db, err := sql.Open("mysql", e.User+":"+e.Password+"@tcp("+net.JoinHostPort(e.Host, e.Port)+")/")
		if err != nil {
			return err
		}
		defer db.Close()
		return db.PingContext(t.Context())
	})
	got, _ := server.meet(t, Disabled, clients(t)["wire"])
	if len(want) < 2 || len(got) < 2 || len(want[1]) != ed25519.SignatureSize || !bytes.Equal(got[1], want[1]) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestPayloadsOfSeveralPackets(t *testing.T) {
	for _, size := range []int{0, FullPayload - 1, FullPayload, FullPayload + 1} {
		near, far := net.Pipe()
		payload := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		written := make(chan error, 1)
		go func() {
			sender := newPacketConn(far, 0)
			written <- errors.Join(sender.write(payload), sender.write([]byte("next")), far.Close())
		}()
		var first, second bytes.Buffer
		receiver := newPacketConn(near, 0)
		if err := errors.Join(receiver.readTo(&first), receiver.readTo(&second), <-written); err != nil || !bytes.Equal(first.Bytes(), payload) || second.String() != "next" {
			t.Errorf("%d bytes: got %d, then %q, %v", size, first.Len(), &second, err)
		}
	}
}
