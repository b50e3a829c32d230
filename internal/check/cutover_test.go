package check

import "testing"

func TestHeldGrants(t *testing.T) {
	held := heldGrants{}.with("GRANT PROCESS, READ_ONLY ADMIN ON *.* TO `a`@`%` IDENTIFIED BY PASSWORD '*0'").with("GRANT BACKUP_ADMIN,CONNECTION_ADMIN ON *.* TO `a`@`%`").
		with("GRANT ALL PRIVILEGES ON `my\\_shop%`.* TO `a`@`%`").with("GRANT INSERT ON `a``b`.* TO `a`@`%`").with("GRANT DELETE ON `crm`.`t` TO `a`@`%`").with("GRANT `role`@`%` TO `a`@`%`")
	for _, c := range []struct {
		privilege, database string
		want                bool
	}{
		{"READ_ONLY ADMIN", "", true}, {"CONNECTION_ADMIN", "", true}, {"SUPER", "", false},
		{"DROP", "my_shop_2", true}, {"DROP", "myxshop", false}, {"INSERT", "a`b", true}, {"DELETE", "crm", false},
	} {
		if got := held.has(c.privilege, c.database); got != c.want {
			t.Errorf("%s on %q: %t", c.privilege, c.database, got)
		}
	}
}
