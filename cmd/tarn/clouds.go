package main

import (
	_ "github.com/tarn-db/tarn/internal/compute/provision/pods" // Kubernetes.
	_ "github.com/tarn-db/tarn/internal/external/lake/glue"     // AWS Glue.
	_ "github.com/tarn-db/tarn/internal/storage/remote/clouds"  // S3, Azure Blob Storage and Google Cloud Storage.
)
