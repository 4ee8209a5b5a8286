// Package bodies links in the Go bodies of all table operators.
package bodies

import _ "github.com/tarn-db/tarn/internal/analytics/sessionize" // Each registers its bodies.
