#include "corpus/database.h"

#include <sqlite3.h>

#include <cstring>

#include "engine/core/error.h"

namespace diverge {
namespace {

// For iif and sqlite_schema. RHEL 9 has 3.34, so no statement may need more.
constexpr int kOldestSqlite = 3'033'000;

// Long enough to sit out another process's merge of a large corpus.
constexpr int kBusyMilliseconds = 120'000;

int bind(sqlite3_stmt* statement, int position, const Cell& cell) {
  if (const auto* integer = std::get_if<int64_t>(&cell))
    return sqlite3_bind_int64(statement, position, *integer);
  if (const auto* real = std::get_if<double>(&cell)) return sqlite3_bind_double(statement, position, *real);
  const auto& text = std::get<std::string>(cell);
  return sqlite3_bind_text64(statement, position, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
}

}  // namespace

int64_t Row::integer() { return sqlite3_column_int64(statement_, column_++); }

double Row::real() { return sqlite3_column_double(statement_, column_++); }

std::string Row::text() {
  const auto* data = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column_));
  const size_t size = sqlite3_column_bytes(statement_, column_++);
  return data ? std::string(data, size) : std::string();
}

Cells Row::all() {
  Cells cells;
  while (column_ < sqlite3_column_count(statement_)) {
    switch (sqlite3_column_type(statement_, column_)) {
      case SQLITE_INTEGER: cells.emplace_back(integer()); break;
      case SQLITE_FLOAT: cells.emplace_back(real()); break;
      default: cells.emplace_back(text());
    }
  }
  return cells;
}

// The default rollback journal is kept on purpose. Unlike a write-ahead log it holds no lock between
// transactions, so a process may fork, and it can be read from a read-only directory.
Database::Database(const std::string& path) : path_(path) {
  if (sqlite3_libversion_number() < kOldestSqlite)
    throw EnvironmentError("a corpus needs SQLite 3.33 or later, and this system has {}",
                           sqlite3_libversion());
  if (sqlite3_open(path.c_str(), &connection_) != SQLITE_OK) {
    const std::string cause = std::strerror(sqlite3_system_errno(connection_));
    sqlite3_close(connection_);
    throw EnvironmentError("cannot open the corpus {}: {}", path, cause);
  }
  sqlite3_busy_timeout(connection_, kBusyMilliseconds);
  // The file may be someone else's, so nothing that it defines may run.
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_db_config(connection_, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void Database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr));
}

void Database::run(const std::string& sql, const Cells& parameters) {
  query(sql, parameters, [](Row&) {});
}

void Database::query(const std::string& sql, const Cells& parameters,
                     const std::function<void(Row&)>& visit) {
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepare(sql), sqlite3_reset);
  for (int i = 0; i < parameters.size(); ++i) check(bind(statement.get(), i + 1, parameters[i]));
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement.get())) == SQLITE_ROW) {
    Row row(statement.get());
    visit(row);
  }
  check(status);
}

int64_t Database::integer(const std::string& sql, const Cells& parameters) {
  int64_t result = 0;
  query(sql, parameters, [&](Row& row) { result = row.integer(); });
  return result;
}

void Database::read(const std::function<void()>& body) { transact("BEGIN", body); }

void Database::write(const std::function<void()>& body) { transact("BEGIN IMMEDIATE", body); }

void Database::transact(const char* begin, const std::function<void()>& body) {
  if (!sqlite3_get_autocommit(connection_)) return body();
  run(begin);
  try {
    body();
    run("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

std::unique_ptr<Database> Database::copy_in_memory() {
  auto copy = std::make_unique<Database>(kInMemory);
  copy->path_ = path_;
  sqlite3_backup* backup = sqlite3_backup_init(copy->connection_, "main", connection_, "main");
  sqlite3_backup_step(backup, -1);
  copy->check(sqlite3_backup_finish(backup));
  return copy;
}

bool Database::is_read_only() const { return sqlite3_db_readonly(connection_, "main") == 1; }

void Database::fail_damaged(const std::string& evidence) const {
  throw EnvironmentError(
      "the corpus {} is damaged ({}); it was left as it is. Restore it from a copy, or use another --corpus",
      path_, evidence);
}

sqlite3_stmt* Database::prepare(const std::string& sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (!statement) check(sqlite3_prepare_v2(connection_, sql.c_str(), -1, &statement, nullptr));
  return statement;
}

void Database::check(int status) const {
  switch (status) {
    case SQLITE_OK:
    case SQLITE_DONE: return;
    case SQLITE_FULL:
    case SQLITE_IOERR:
      throw EnvironmentError(
          "cannot use the corpus {}: {}; is the disk full? It keeps all that it held before", path_,
          sqlite3_errmsg(connection_));
    case SQLITE_READONLY:
    case SQLITE_CANTOPEN:
    case SQLITE_PERM:
      throw EnvironmentError("the corpus {} is read-only: {}", path_, sqlite3_errmsg(connection_));
    case SQLITE_BUSY: throw EnvironmentError("the corpus {} stays locked by another process", path_);
    case SQLITE_NOMEM: throw std::bad_alloc();
    default: fail_damaged(sqlite3_errmsg(connection_));
  }
}

}  // namespace diverge
