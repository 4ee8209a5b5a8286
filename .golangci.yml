version: "2"

run:
  build-tags: [interop, adbc, kubernetes, corpus, soak, trino, disable_grpc_modules]

linters:
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        engine:
          files: ["**/internal/**", "!**/internal/node/worker/**", "!$test"]
          deny:
            - {pkg: github.com/duckdb, desc: only the worker links the column engine}
        sql:
          files: ["**/internal/sql/**", "!$test"]
          list-mode: lax
          allow: [github.com/tarn-db/tarn/internal/sql]
          deny:
            - {pkg: github.com/tarn-db/tarn/internal, desc: internal/sql depends on nothing else in Tarn}
            - {pkg: os$, desc: internal/sql does no I/O}
            - {pkg: net$, desc: internal/sql does no I/O}
        dialects:
          files:
            - "**/internal/{catalog,compute,exec,external,fabric,node,storage,txn,workload}/**"
            - "**/internal/sql/{distribute,explain,function,joinindex,partition,plan,planner,schema,sqlgen,types}/**"
            - "!$test"
          deny:
            - {pkg: github.com/tarn-db/tarn/internal/sql/dialect, desc: nothing below the binder knows of dialects}
        below-session:
          files: ["**/internal/**", "!**/internal/{session,pgwire,flightsql,cli,server}/**", "!$test"]
          deny:
            - {pkg: github.com/tarn-db/tarn/internal/session, desc: imports point down}
            - {pkg: github.com/tarn-db/tarn/internal/pgwire, desc: imports point down}
        nodes:
          files: ["**/internal/{node,fabric,compute}/**", "!$test"]
          deny:
            - {pkg: github.com/tarn-db/tarn/internal/sql/plan, desc: a node runs steps and knows nothing of plans}
            - {pkg: github.com/tarn-db/tarn/internal/exec/dispatch, desc: imports point down}
        storage:
          files: ["**/internal/{storage,txn,catalog}/**", "!$test"]
          deny:
            - {pkg: github.com/tarn-db/tarn/internal/sql/binder, desc: storage knows nothing of plans}
            - {pkg: github.com/tarn-db/tarn/internal/sql/plan, desc: storage knows nothing of plans}
            - {pkg: github.com/tarn-db/tarn/internal/exec/dml, desc: imports point down}
            - {pkg: github.com/tarn-db/tarn/internal/exec/dispatch, desc: imports point down}

formatters:
  enable: [gofmt]
