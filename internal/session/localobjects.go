package session

import "context"

// placeLocalObjects keeps the objects of tables with colversion 2.0 in a folder, unless other members must read them too.
func (e *Engine) placeLocalObjects(ctx context.Context, dir string) error {
	if e.txns.Members().Shared() {
		return e.objects.ShareLocal(ctx, dir)
	}
	return e.objects.KeepLocal(dir)
}
