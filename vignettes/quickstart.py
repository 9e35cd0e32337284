"""The three model families on the German Breast Cancer Study Group trial."""

import riskset as rs

gbsg = rs.datasets.load("gbsg")
outcome = "Surv(rfstime, status)"
patients = {"age": 55, "meno": 1, "size": 25, "grade": 2, "nodes": 3, "pgr": 30, "er": 40}
patients["hormon"] = [0, 1]

cox = rs.coxph(f"{outcome} ~ hormon + factor(grade) + log(nodes) + log1p(pgr)", gbsg)
selected = rs.adaptive_coxnet(
    f"{outcome} ~ hormon + age + meno + size + grade + log(nodes) + log1p(pgr) + log1p(er)",
    gbsg,
    unpenalized=["hormon"],
)
extended = rs.ehreg(f"{outcome} ~ hormon + log(nodes) + log1p(pgr)", gbsg)

for fit in (cox, selected, extended):
    print("=" * 80, fit.summary(), sep="\n")
    print("\nRecurrence-free survival at five years, without and with tamoxifen:")
    print(fit.confint("survival", newdata=patients, times=[1826]).round(3), end="\n\n")
