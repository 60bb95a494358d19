"""What people and plugins define: tenants, jobs, calendars and schedules. Turns derive plans from it."""
