// Package library links in the declarations of all table operators.
package library

import _ "github.com/tarn-db/tarn/internal/sql/operator/sessionize" // Each registers its functions.
