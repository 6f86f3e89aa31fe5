# The agent's settings. After an edit: systemctl restart hpad
policies: [/etc/hpad/policies]
