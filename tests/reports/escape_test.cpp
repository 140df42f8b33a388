#include "reports/escape.h"

#include <gtest/gtest.h>

namespace diverge::reports {
namespace {

using namespace std::string_literals;

TEST(Escape, MarkupLosesItsMeaning) {
  EXPECT_EQ(escape_markup(R"(<a href="x">'&')"), "&lt;a href=&quot;x&quot;&gt;&#39;&amp;&#39;");
}

TEST(Escape, WellFormedTextIsKept) {
  EXPECT_EQ(escape_markup("größe\t尺寸\n🐛"), "größe\t尺寸\n🐛");
  EXPECT_EQ(escape_markup("a\r\nb"), "a\nb");
}

TEST(Escape, WhatXmlForbidsIsReplaced) {
  EXPECT_EQ(escape_markup("a\0b\x1b"s), "a�b�");
  EXPECT_EQ(escape_markup("\xff"), "�");
  EXPECT_EQ(escape_markup("\xe5\xb0"), "�") << "cut short";
  EXPECT_EQ(escape_markup("\xc0\xbc"), "�") << "an overlong '<'";
  EXPECT_EQ(escape_markup("\xed\xa0\x80"), "�") << "a surrogate";
  EXPECT_EQ(escape_markup("\xef\xbf\xbf"), "�") << "not a character";
}

TEST(Escape, MarkdownStaysInItsCell) {
  EXPECT_EQ(escape_markdown("a|b\n# ![x](y) <b>`"), R"(a\|b \# \!\[x\](y) \<b\>\`)");
}

TEST(Escape, AFenceOutlastsItsText) {
  EXPECT_EQ(fenced("x", "text"), "```text\nx\n```");
  EXPECT_EQ(fenced("````\n", ""), "`````\n````\n`````");
}

TEST(Escape, ACommentEndsWithItsLine) {
  EXPECT_EQ(escape_comment("a\nb\rc \\ "), "a b�c");
  EXPECT_EQ(escape_comment("coding: utf-7"), "coding : utf-7");
}

TEST(Escape, ALiteralKeepsEveryByte) {
  EXPECT_EQ(cpp_literal("\"\\\n\0"
                        "7\xff"s),
            R"("\"\\\n\0007\377")");
}

TEST(Escape, AnIdentifierHoldsNothingElse) { EXPECT_EQ(identifier_part("../my bug(1).é"), "my_bug_1"); }

}  // namespace
}  // namespace diverge::reports
