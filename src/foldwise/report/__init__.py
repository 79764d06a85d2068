"""Results for people: the HTML report, the terminal summary and the dashboard pages."""
