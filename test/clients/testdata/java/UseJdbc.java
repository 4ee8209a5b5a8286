import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.math.BigDecimal;
import java.sql.BatchUpdateException;
import java.sql.CallableStatement;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.ParameterMetaData;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.StringJoiner;
import java.util.UUID;
import org.postgresql.PGConnection;
import org.postgresql.PGResultSetMetaData;
import org.postgresql.copy.CopyManager;

/** Uses pgJDBC on the shop. */
public final class UseJdbc {
  private interface Section {
    void run(Connection db) throws SQLException, IOException;
  }

  private UseJdbc() {}

  /** Prints each section in the form that clients_test.go compares. */
  public static void main(String[] args) {
    play("schemas and tables", "", UseJdbc::tables);
    play("columns", "", UseJdbc::columns);
    play("keys", "", UseJdbc::keys);
    play("indexes", "", UseJdbc::indexes);
    play("privileges", "", UseJdbc::privileges);
    play("functions", "", UseJdbc::functions);
    play("types and limits", "", UseJdbc::typesAndLimits);
    play("result and parameter metadata", "", UseJdbc::statementMetadata);
    play("switch to binary", "prepareThreshold=2", UseJdbc::switchToBinary);
    play("parameters", "", UseJdbc::parameters);
    play("batch", "", UseJdbc::batch);
    play("rewritten batch", "reWriteBatchedInserts=true", UseJdbc::batch);
    play("generated keys", "", UseJdbc::generatedKeys);
    play("fetch size", "", UseJdbc::fetchSize);
    play("updatable result", "", UseJdbc::updatableResult);
    play("connection state", "currentSchema=sales", UseJdbc::connectionState);
    play("copy", "", UseJdbc::copy);
  }

  private static void play(String name, String options, Section section) {
    print("==", name);
    String url = "jdbc:postgresql://%s:%s/%s?%s".formatted(
        System.getenv("PGHOST"), System.getenv("PGPORT"), System.getenv("PGDATABASE"), options);
    try (Connection db =
        DriverManager.getConnection(url, System.getenv("PGUSER"), System.getenv("PGPASSWORD"))) {
      section.run(db);
    } catch (SQLException | IOException e) {
      print("FAILED", e);
    }
  }

  private static void print(Object... values) {
    StringJoiner line = new StringJoiner(" ");
    for (Object value : values) {
      line.add(String.valueOf(value));
    }
    System.out.println(line);
  }

  /** Returns a line for each row, without the columns that are named. */
  private static List<String> lines(ResultSet rows, String... hidden) throws SQLException {
    List<String> lines = new ArrayList<>();
    ResultSetMetaData columns = rows.getMetaData();
    while (rows.next()) {
      StringJoiner line = new StringJoiner("|");
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        if (Arrays.stream(hidden).noneMatch(columns.getColumnLabel(i)::equalsIgnoreCase)) {
          Object value = rows.getObject(i);
          line.add(value instanceof byte[] bytes ? Arrays.toString(bytes) : String.valueOf(value));
        }
      }
      lines.add(line.toString());
    }
    return lines;
  }

  private static void show(ResultSet rows, String... hidden) throws SQLException {
    lines(rows, hidden).forEach(UseJdbc::print);
  }

  private static void show(Connection db, String query) throws SQLException {
    show(db.createStatement().executeQuery(query));
  }

  private static void tables(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    print(meta.getDatabaseProductName(), meta.getDatabaseMajorVersion(), meta.getUserName());
    print(lines(meta.getCatalogs()).contains(db.getCatalog()));
    show(meta.getSchemas(null, "%l%"));
    show(meta.getTables(null, "public", "%", null));
    show(meta.getTables(null, "sales", "%", new String[] {"TABLE", "VIEW", "MATERIALIZED VIEW"}));
    show(meta.getTables(null, "pg_catalog", "pg\\_class", new String[] {"SYSTEM TABLE"}));
  }

  private static void columns(Connection db) throws SQLException {
    show(db.getMetaData().getColumns(null, "public", "%", "%"));
    show(db.getMetaData().getColumns(null, "sales", "orders", "%"));
    show(db.getMetaData().getColumns(null, "sales", "total", "name"));
  }

  private static void keys(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    show(meta.getPrimaryKeys(null, "sales", "line"));
    show(meta.getImportedKeys(null, "sales", "orders"));
    show(meta.getExportedKeys(null, "sales", "orders"));
    show(meta.getCrossReference(null, "public", "customer", null, "sales", "orders"));
    show(meta.getBestRowIdentifier(null, "public", "customer", 0, false));
  }

  private static void indexes(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    show(meta.getIndexInfo(null, "public", "customer", false, true), "cardinality", "pages");
    show(meta.getIndexInfo(null, "sales", "orders", false, true), "cardinality", "pages");
  }

  private static void privileges(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    // The driver's order follows the hashes of the roles' names, which change with each run.
    lines(meta.getTablePrivileges(null, "sales", "orders")).stream()
        .sorted().forEach(UseJdbc::print);
    lines(meta.getColumnPrivileges(null, "public", "customer", "name")).stream()
        .sorted().forEach(UseJdbc::print);
  }

  private static void functions(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    show(meta.getFunctions(null, "public", "%"), "specific_name");
    show(meta.getFunctionColumns(null, "public", "with_tax", "%"), "specific_name");
    show(meta.getProcedures(null, "public", "%"));
    try (CallableStatement call = db.prepareCall("{? = call with_tax(?, ?)}")) {
      call.registerOutParameter(1, Types.NUMERIC);
      call.setBigDecimal(2, new BigDecimal("10.00"));
      call.setInt(3, 20);
      call.execute();
      print(call.getBigDecimal(1));
    }
  }

  private static void typesAndLimits(Connection db) throws SQLException {
    DatabaseMetaData meta = db.getMetaData();
    lines(meta.getTypeInfo()).stream()
        .filter(line -> line.matches("(int4|numeric|varchar|timestamptz|uuid|_text)\\|.*"))
        .sorted().forEach(UseJdbc::print);
    show(meta.getUDTs(null, "public", "%", new int[] {Types.DISTINCT}));
    show(meta.getClientInfoProperties());
    print(meta.getMaxTableNameLength(), meta.getMaxColumnsInIndex());
    print(meta.getDefaultTransactionIsolation(), meta.getSQLKeywords().contains("returning"));
  }

  private static void statementMetadata(Connection db) throws SQLException {
    try (PreparedStatement query = db.prepareStatement(
        "select c.*, o.id as order_id, placed, now() from customer c, sales.orders o"
            + " where name = ? and credit > ? and placed < ?")) {
      ResultSetMetaData columns = query.getMetaData();
      for (int i = 1; i <= columns.getColumnCount(); i++) {
        print(columns.getColumnLabel(i), columns.getTableName(i),
            columns.unwrap(PGResultSetMetaData.class).getBaseColumnName(i),
            columns.getColumnTypeName(i), columns.getPrecision(i), columns.getScale(i),
            columns.isNullable(i), columns.isAutoIncrement(i), columns.getColumnClassName(i));
      }
      ParameterMetaData parameters = query.getParameterMetaData();
      for (int i = 1; i <= parameters.getParameterCount(); i++) {
        print(parameters.getParameterTypeName(i));
      }
    }
  }

  private static void switchToBinary(Connection db) throws SQLException {
    try (PreparedStatement query = db.prepareStatement("select * from specimen where id = ?")) {
      query.setInt(1, 1);
      for (int run = 0; run < 3; run++) {
        ResultSet rows = query.executeQuery();
        print("format", rows.getMetaData().unwrap(PGResultSetMetaData.class).getFormat(5));
        show(rows);
      }
    }
  }

  private static void parameters(Connection db) throws SQLException {
    try (PreparedStatement insert = db.prepareStatement("insert into specimen values"
        + " (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?::interval, ?::json, ?::jsonb, ?, ?)")) {
      Object[] values = {
        3, true, (short) -1, Long.MIN_VALUE, new BigDecimal("-0.0001"), 0.1f, 1e300, "x", "é'\\",
        new byte[] {0, -1}, new UUID(1, 2), Date.valueOf("1999-12-31"), LocalTime.of(1, 2, 3),
        Timestamp.valueOf("2024-02-29 01:02:03.000004"),
        OffsetDateTime.parse("2024-06-01T12:00+05:30"), "1 month", "[1]", "{}", new int[] {1, 2},
        db.createArrayOf("text", new String[] {"a,b", null}),
      };
      for (int i = 0; i < values.length; i++) {
        insert.setObject(i + 1, values[i]);
      }
      print(insert.executeUpdate());
    }
    show(db, "select s::text from specimen s where id = 3");
  }

  private static void batch(Connection db) throws SQLException {
    db.createStatement().execute("create temp table log (n int primary key, amount numeric(9,2))");
    try (PreparedStatement insert = db.prepareStatement("insert into log values (?, ?)")) {
      for (int n = 1; n <= 1000; n++) {
        insert.setInt(1, n);
        insert.setBigDecimal(2, n % 10 == 0 ? null : BigDecimal.valueOf(n, 2));
        insert.addBatch();
      }
      print(Arrays.stream(insert.executeBatch()).sum());
      for (int n = -1; n <= 1; n++) {
        insert.setInt(1, n);
        insert.addBatch();
      }
      insert.executeBatch();
    } catch (BatchUpdateException e) {
      print(e.getSQLState());
    }
    show(db, "select count(*), count(amount), sum(amount) from log");
  }

  private static void generatedKeys(Connection db) throws SQLException {
    try (PreparedStatement insert = db.prepareStatement(
        "insert into customer (name, joined) values (?, null)", Statement.RETURN_GENERATED_KEYS)) {
      for (String name : List.of("Di", "Ed")) {
        insert.setString(1, name);
        insert.addBatch();
      }
      insert.executeBatch();
      show(insert.getGeneratedKeys());
    }
  }

  private static void fetchSize(Connection db) throws SQLException {
    db.setAutoCommit(false);
    try (Statement query = db.createStatement()) {
      query.setFetchSize(300);
      ResultSet rows = query.executeQuery("select n from generate_series(1, 1000) n order by n");
      long sum = 0;
      while (rows.next()) {
        sum += rows.getLong(1);
        if (rows.getRow() % 400 == 0) {
          show(db, "select count(*) from sales.line");
        }
      }
      print(sum);
      query.setMaxRows(2);
      show(query.executeQuery("select name from customer order by id"));
    }
    db.commit();
  }

  private static void updatableResult(Connection db) throws SQLException {
    ResultSet rows = db.createStatement(ResultSet.TYPE_FORWARD_ONLY, ResultSet.CONCUR_UPDATABLE)
        .executeQuery("select id, credit from customer where id = 2");
    rows.next();
    rows.updateBigDecimal("credit", new BigDecimal("3.33"));
    rows.updateRow();
    show(db, "select credit from customer where id = 2");
  }

  private static void connectionState(Connection db) throws SQLException {
    print(db.getSchema(), db.isValid(5));
    db.setSchema("public");
    db.setClientInfo("ApplicationName", "till");
    db.setTransactionIsolation(Connection.TRANSACTION_REPEATABLE_READ);
    print(db.getSchema(), db.getClientInfo("ApplicationName"), db.getTransactionIsolation());
    db.setAutoCommit(false);
    db.setReadOnly(true);
    Savepoint before = db.setSavepoint();
    try {
      db.createStatement().execute("delete from specimen");
    } catch (SQLException e) {
      print(e.getSQLState());
      db.rollback(before);
    }
    show(db, "select application_name, state from pg_stat_activity where pid = pg_backend_pid()");
  }

  private static void copy(Connection db) throws SQLException, IOException {
    CopyManager copier = db.unwrap(PGConnection.class).getCopyAPI();
    print(copier.copyIn("copy sales.line from stdin csv", new StringReader("3,2,\"a,b\",1.5\n")));
    StringWriter out = new StringWriter();
    copier.copyOut("copy (select * from sales.line where position = 2 order by 1) to stdout", out);
    print(out);
  }
}
