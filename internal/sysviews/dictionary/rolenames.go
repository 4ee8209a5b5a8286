package dictionary

import (
	"cmp"

	"github.com/tarn-db/tarn/internal/sql/schema"
)

// RoleName returns the cell that names a grantor, grantee or member. It is nil for a role that has been dropped.
func (d *Dictionary) RoleName(id schema.ID) any {
	if id == schema.Public {
		return "PUBLIC"
	} else if role := d.Role(id); role != nil {
		return role.Name
	}
	return nil
}

// OwnerName returns the cell that names an object's owner.
func (d *Dictionary) OwnerName(g schema.Guard) any {
	return d.RoleName(cmp.Or(g.Owner, schema.FirstUser))
}
