apiVersion: v2
name: tarn
description: A lakehouse warehouse that speaks the PostgreSQL protocol, with compute clusters that scale as pods
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
home: https://github.com/tarn-db/tarn
