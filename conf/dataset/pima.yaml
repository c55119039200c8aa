# Diabetes in 768 Pima women (Smith et al. 1988).
source: pima
target: Outcome
zero_is_blank: [Glucose, BloodPressure, SkinThickness, Insulin, BMI]
