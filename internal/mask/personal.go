package mask

import (
	"regexp"
	"strings"
)

// personalWords matches a name whose words are joined by underscores. A bare "name" is left out, since most things have one.
var personalWords = regexp.MustCompile(`(^|_)(` + strings.Join([]string{
	`e_?mail`, `phone`, `telephone`, `mobile`, `fax`, `(first|last|middle|full|given|family|maiden|sur|user|nick)_?name`,
	`address`, `street`, `zip(_?code)?`, `post(al)?_?code`, `latitude`, `longitude`, `ip(_?addr)?`,
	`birth(day|date)?`, `dob`, `gender`, `nationality`, `ssn`, `social_security`, `passport`, `national_id`, `tax_(id|number)`, `licen[cs]e_(number|plate)`,
	`iban`, `(card|account)_(number|no)`, `credit_card`, `cvv`, `salary`, `password`, `passwd`, `secret`, `token`, `api_?key`,
}, "|") + `)\d*($|_)`)

var wordStart = regexp.MustCompile(`([a-z])([A-Z])|[ -]`)

// SuggestsPersonalData reports whether a column's name does. It is a hint for a person, and knows only English.
func SuggestsPersonalData(column string) bool {
	return personalWords.MatchString(strings.ToLower(wordStart.ReplaceAllString(column, "${1}_${2}")))
}
