"""What is tested and what is known. Imports no Ray, Streamlit or compiler."""
