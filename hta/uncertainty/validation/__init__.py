"""The code behind `hta.validation`.

`suite` lists the tests, and `runs` runs the economic function for them. The tests themselves are in
`structure`, `totals` and `information`, and each returns one of the `findings`.
"""
