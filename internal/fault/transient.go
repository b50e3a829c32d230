package fault

// IsTransient reports whether err is one that a retry may cure.
func IsTransient(err error) bool { return err != nil && From(err).Code.Transient() }

// OnlyTransient returns an error that a retry may cure, and nil in place of any other.
func OnlyTransient(err error) error {
	if IsTransient(err) {
		return err
	}
	return nil
}
