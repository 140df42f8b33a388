// A thin owner of one SQLite connection. Values only ever reach SQL as bound parameters, and every failure
// becomes an EnvironmentError that says what is wrong with which file.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace diverge {

using Cell = std::variant<int64_t, double, std::string>;
using Cells = std::vector<Cell>;

// The current row of a query. Each call reads the next column.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t integer();
  double real();
  std::string text();
  Cells all();

 private:
  sqlite3_stmt* statement_;
  int column_ = 0;
};

class Database {
 public:
  static constexpr const char* kInMemory = ":memory:";

  explicit Database(const std::string& path);
  Database(const Database&) = delete;
  ~Database();

  // Runs several statements that take no parameters.
  void run_script(const std::string& sql);
  void run(const std::string& sql, const Cells& parameters = {});
  // `visit` must not run the same `sql` again.
  void query(const std::string& sql, const Cells& parameters, const std::function<void(Row&)>& visit);
  // The first column of the first row, or 0.
  int64_t integer(const std::string& sql, const Cells& parameters = {});

  // Runs `body` in one transaction, which is rolled back if it throws. Inside another, it joins that one.
  void read(const std::function<void()>& body);
  void write(const std::function<void()>& body);

  std::unique_ptr<Database> copy_in_memory();
  bool is_read_only() const;
  [[noreturn]] void fail_damaged(const std::string& evidence) const;

 private:
  void transact(const char* begin, const std::function<void()>& body);
  sqlite3_stmt* prepare(const std::string& sql);
  void check(int status) const;

  std::string path_;
  sqlite3* connection_ = nullptr;
  std::map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace diverge
