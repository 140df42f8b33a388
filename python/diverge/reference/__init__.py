"""The runs that the judge's Reference asks for (oracles/judge/judge.h). docs/verdicts.md gives the reasons
for each rule."""
