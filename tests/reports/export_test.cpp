#include "reports/export.h"

#include <gmock/gmock.h>

#include "engine/ir/text_format.h"
#include "tests/reports/sample.h"

namespace diverge {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Repro sample_repro(const std::string& text = "a bug") {
  return repro_of({.id = text, .best = sample_occurrence(text)});
}

TEST(Export, DvgIsTheCanonicalText) {
  EXPECT_EQ(export_repro(sample_repro(), "dvg"), to_text(parse_program(kSampleProgram)));
}

TEST(Export, AnIssueHasTheSectionsOfPyTorchsForm) {
  const Repro repro = sample_repro();
  EXPECT_THAT(export_repro(repro, "issue"),
              AllOf(HasSubstr("Describe the bug"), HasSubstr("```python\n"), HasSubstr("torch.compile("),
                    HasSubstr("- ablation of a bug"), HasSubstr("### Error logs\n\n```text\ndetail of a bug"),
                    HasSubstr("### Versions\n\n- PyTorch: 2.8.0")));
}

TEST(Export, AnIssueNeedsADivergence) {
  Repro repro = sample_repro();
  repro.verdict = {};
  EXPECT_THROW(export_repro(repro, "issue"), BadInput);
}

TEST(Export, AGtestRunsOnTheTargetThatFailed) {
  Repro repro = sample_repro();
  EXPECT_THAT(export_repro(repro, "gtest"), HasSubstr("make_torch_target"));
  repro.build.target = "native";
  repro.options.backend = "cpp";
  EXPECT_THAT(export_repro(repro, "gtest"), AllOf(HasSubstr("make_native_target"), HasSubstr("\"cpp\";")));
}

TEST(Export, HostileTextNeverStartsALineOfCode) {
  for (const char* format : {"py", "pytest", "gtest", "dvg"}) {
    EXPECT_THAT(export_repro(sample_repro(kHostile), format),
                AllOf(Not(testing::ContainsRegex("\n *import evil")), Not(HasSubstr("\n```"))))
        << format;
  }
  EXPECT_THAT(export_repro(sample_repro(kHostile), "gtest"), Not(HasSubstr("\\\n")));
  EXPECT_THAT(export_repro(sample_repro(kHostile), "issue"), HasSubstr("````text\ndetail of"));
}

TEST(Export, AnUnknownFormatGetsASuggestion) {
  EXPECT_THAT([] { export_repro(sample_repro(), "pytset"); },
              testing::ThrowsMessage<BadInput>(HasSubstr("did you mean 'pytest'")));
}

}  // namespace
}  // namespace diverge
