package source

import "context"

// Origin tells this server from all others. MariaDB has no UUID, and unrelated servers often share a server_id.
func (d *Dictionary) Origin(ctx context.Context) (string, error) {
	if !d.Info.MariaDB {
		return d.Info.Identity, nil
	}
	place, err := d.text(ctx, "SELECT CONCAT(@@hostname, ':', @@port)")
	return d.Info.Identity + " at " + place, err
}
