package member

import "runtime/debug"

// Release names this build: its version, or for one that has none, "(devel)".
func Release() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
